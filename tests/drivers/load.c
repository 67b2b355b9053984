/*
 * Drives a plugin hard, from an application thread and a proxy thread that really run at once, and prints what it
 * issued as JSON. Options are "name=value"; see the table. usage: load PLUGIN [OPTION]...
 */
#include "base/clock.h"
#include "base/hash.h"
#include "base/option.h"
#include "base/text.h"
#include "sim/nccl/library.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WINDOW 64
#define CHANNELS 2
#define RANKS 4

static struct settings {
    int64_t ops;
    int64_t rate;
    int64_t comms;
    int64_t reloads;
    int64_t forks;
    int64_t flush_every;
    bool threads;
    bool groups;
    bool until_input_ends;
    double lost_stops;
    const char *log;
    const char *ending;
} settings;

#define AT(member) offsetof(struct settings, member)
static const struct rs_option options[] = {
    {"ops", RS_OPTION_INT, AT(ops), "operations on each communicator", .fallback = "1000"},
    {"rate", RS_OPTION_INT, AT(rate), "operations a second; 0 for flat out"},
    {"comms", RS_OPTION_INT, AT(comms), "short-lived communicators beside an idle one"},
    {"reloads", RS_OPTION_INT, AT(reloads), "times to unload the plugin and load it again"},
    {"forks", RS_OPTION_INT, AT(forks), "children to fork on the way, which call in and exit without exec"},
    {"flush-every", RS_OPTION_INT, AT(flush_every), "operations after which to wait for the plugin to catch up"},
    {"threads", RS_OPTION_FLAG, AT(threads), "enqueue each operation from a new thread"},
    {"groups", RS_OPTION_FLAG, AT(groups), "every other operation is a send and a receive"},
    {"until-input-ends", RS_OPTION_FLAG, AT(until_input_ends), "stop early when standard input closes"},
    {"lost-stops", RS_OPTION_PERCENT, AT(lost_stops), "operations whose kernels are never stopped"},
    {"log", RS_OPTION_PATH, AT(log), "a file for each operation's Unix time of finishing, as 64-bit integers"},
    {"ending", RS_OPTION_TEXT, AT(ending), "finalize, exit, or crash once standard input closes",
     .fallback = "finalize"},
    {0},
};

struct entry {
    struct rs_fake_comm comm;
    struct rs_fake_task tasks[2];
    size_t count; /* 0 ends the proxy */
};

static struct entry queue[WINDOW];
static sem_t queued;
static sem_t free_entries;
static int64_t issued;
static long halfway_kb;
static _Atomic bool input_has_ended;

static long resident_kb(void)
{
    char text[256] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    const char *resident = fgets(text, sizeof text, file) != NULL ? strchr(text, ' ') : NULL;
    fclose(file);
    return resident != NULL ? strtol(resident, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024) : 0;
}

static void run_kernel(struct entry *entry, bool loses_stop)
{
    for (size_t i = 0; i < entry->count; i++) {
        rs_fake_kernel_start(&entry->comm, &entry->tasks[i], rs_unix_ns());
        rs_fake_transfer(&entry->comm, &entry->tasks[i]);
    }
    for (size_t i = 0; i < entry->count && !loses_stop; i++) {
        rs_fake_kernel_stop(&entry->comm, &entry->tasks[i], rs_unix_ns());
    }
}

static void *run_proxy(void *log)
{
    for (uint64_t done = 0; sem_wait(&queued) == 0 && queue[done % WINDOW].count > 0; done++) {
        run_kernel(&queue[done % WINDOW], (double)(rs_hash_mix(1, done) % 10000) < settings.lost_stops * 10000);
        if (log != NULL) {
            fwrite(&(int64_t){rs_unix_ns()}, sizeof(int64_t), 1, log);
        }
        sem_post(&free_entries);
    }
    return NULL;
}

static void *watch_input(void *argument)
{
    char byte = 0;
    while (read(STDIN_FILENO, &byte, 1) > 0) {
    }
    input_has_ended = true;
    return argument;
}

static void *enqueue(void *argument)
{
    struct entry *entry = argument;
    rs_fake_enqueue(&entry->comm, entry->tasks, entry->count);
    return NULL;
}

static void describe(struct entry *entry, int64_t number)
{
    struct rs_fake_task task = {
        RS_OP_ALL_REDUCE, RS_DTYPE_FLOAT32, CHANNELS, 0, RS_MIB, settings.groups ? number / 2 : number};
    entry->count = settings.groups && number % 2 == 1 ? 2 : 1;
    entry->tasks[0] = task;
    if (entry->count == 2) {
        entry->tasks[0] = (struct rs_fake_task){RS_OP_SEND, RS_DTYPE_FLOAT32, CHANNELS, 1, RS_KIB};
        entry->tasks[1] = (struct rs_fake_task){RS_OP_RECV, RS_DTYPE_FLOAT32, CHANNELS, RANKS - 1, RS_KIB};
    }
}

/* As a data loader does, and worse: it calls in with its parent's handles, and runs the exit handlers. */
static void fork_child(const struct rs_fake_comm *comm)
{
    pid_t pid = fork();
    if (pid == 0) {
        struct entry entry = {*comm};
        describe(&entry, 0);
        enqueue(&entry);
        run_kernel(&entry, false);
        rs_fake_comm_destroy(comm);
        exit(0);
    }
    int status = 1;
    if (waitpid(pid, &status, 0) != pid || status != 0) {
        _exit(3);
    }
}

static void issue(const struct rs_fake_comm *comm, int64_t number)
{
    sem_wait(&free_entries);
    struct entry *entry = &queue[issued++ % WINDOW];
    entry->comm = *comm;
    describe(entry, number);
    pthread_t thread;
    if (settings.threads && pthread_create(&thread, NULL, enqueue, entry) == 0) {
        pthread_join(thread, NULL);
    } else {
        enqueue(entry);
    }
    sem_post(&queued);
}

static void run_ops(const struct rs_fake_comm *comm)
{
    int64_t began_ns = rs_monotonic_ns();
    for (int64_t number = 0; number < settings.ops && !input_has_ended; number++) {
        if (settings.rate > 0) {
            rs_sleep_until(began_ns + number * RS_SECOND / settings.rate);
        }
        issue(comm, number);
        if (settings.forks > 0 && number % (settings.ops / settings.forks) == 0) {
            fork_child(comm);
        }
        if (settings.flush_every > 0 && issued % settings.flush_every == 0) {
            ((void (*)(void))dlsym(comm->nccl->library, "rankscope_flush"))();
        }
        if (issued == settings.ops * RS_MAX(settings.comms, 1) / 2) {
            halfway_kb = resident_kb();
        }
    }
    for (int i = 0; i < WINDOW; i++) {
        sem_wait(&free_entries);
    }
    for (int i = 0; i < WINDOW; i++) {
        sem_post(&free_entries);
    }
}

static void run_job(const char *plugin, uint64_t first_id)
{
    static struct rs_fake_nccl nccl;
    struct rs_error error;
    if (!rs_fake_nccl_load(&nccl, plugin, &error)) {
        fprintf(stderr, "load: %s\n", error.message);
        _exit(2);
    }
    struct rs_fake_comm world = rs_fake_comm_init(&nccl, first_id, "world", RANKS, 0);
    for (int64_t i = 0; i < settings.comms; i++) {
        struct rs_fake_comm comm = rs_fake_comm_init(&nccl, first_id + 1 + i, NULL, RANKS, 0);
        run_ops(&comm);
        rs_fake_comm_destroy(&comm);
    }
    if (settings.comms == 0) {
        run_ops(&world);
    }
    if (strcmp(settings.ending, "finalize") == 0) {
        rs_fake_comm_destroy(&world);
        rs_fake_nccl_unload(&nccl);
    }
}

static void read_options(int count, char **arguments)
{
    rs_options_set_defaults(options, &settings);
    for (int i = 0; i < count; i++) {
        const struct rs_option *option = rs_options_find(options, strsep(&arguments[i], "="));
        struct rs_error error;
        if (option == NULL || arguments[i] == NULL || !rs_option_set(option, &settings, arguments[i], &error)) {
            fputs("load: bad option\n", stderr);
            _exit(2);
        }
    }
}

int main(int argc, char **argv)
{
    read_options(argc - 2, argv + 2);
    FILE *log = settings.log != NULL ? fopen(settings.log, "w") : NULL;
    if (log != NULL) {
        setvbuf(log, NULL, _IONBF, 0);
    }
    sem_init(&queued, 0, 0);
    sem_init(&free_entries, 0, WINDOW);
    pthread_t thread;
    if (settings.until_input_ends && pthread_create(&thread, NULL, watch_input, NULL) == 0) {
        pthread_detach(thread);
    }
    pthread_create(&thread, NULL, run_proxy, log);
    for (int64_t round = 0; round <= settings.reloads; round++) {
        run_job(argv[1], (uint64_t)(round + 1) << 32);
    }
    queue[issued % WINDOW].count = 0;
    sem_post(&queued);
    pthread_join(thread, NULL);
    printf("{\"issued\":%" PRId64 ",\"halfway_kb\":%ld,\"final_kb\":%ld}\n", issued, halfway_kb, resident_kb());
    fflush(stdout);
    if (strcmp(settings.ending, "crash") == 0) {
        watch_input(NULL);
        abort();
    }
    return 0;
}
