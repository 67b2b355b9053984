/*
 * Plays a script of callbacks into a plugin, each at its time and on its thread. usage: play PLUGIN SCRIPT EPOCH_NS
 *
 * A line is "NS THREAD VERB ...", with NS counted from EPOCH_NS on the monotonic clock. It knows nothing of the ABI's
 * layouts: tests/support/script.py works those out by itself, so that the plugin's are checked against another's.
 *
 *   init ABI CONTEXT ID NAME NODES RANKS RANK     start CONTEXT HANDLE WANTED_BITS OFFSET:VALUE...
 *   state HANDLE STATE VALUE                      stop HANDLE            finalize CONTEXT
 *   library PATH (loads it)      unload      say TEXT (with the mask)      flush (the plugin)      kill      exit
 *   call FUNCTION (of a loaded library)           getenv NAME (prints it)
 *   await [FUNCTION] (it, or a line of input)
 *
 * The process's clocks never get ahead of the script, so a busy machine changes no time that the plugin reads. They run
 * freely during an await, which delays the rest of the script, and throughout if PLAY_FREE_CLOCK is set.
 *
 * A VALUE is a letter and its argument: b, i, q (1, 4, 8 bytes), s (text in hexadecimal), h (handle), p (this
 * process's id), or n (NULL). A start is skipped unless the mask has one of WANTED_BITS, or those are 0.
 */
#include "base/clock.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "plugin/abi/nccl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_THREADS 64
#define DESCRIPTOR_BYTES 160
#define GARBAGE 0xa5
/* No two lines have the same time. */
#define SHORTEST_LINE_NS 50

struct worker {
    bool exists;
    sem_t has_line;
    char *line;
};

static const char *plugin_path;
static void *library;
static const struct rs_nccl_profiler *plugin;
static int mask;
static struct rs_map contexts;
static struct rs_map handles;
static struct worker workers[MAX_THREADS];
static sem_t line_done;
static char **first_environment;
static uint64_t first_hash;
static int64_t epoch_ns;
static int64_t unix_minus_monotonic_ns;
static _Atomic bool clock_is_free = true;
static _Atomic int64_t due_ns; /* of the line that is next, or is being played */

static int64_t real_ns(clockid_t clock)
{
    struct timespec now;
    syscall(SYS_clock_gettime, clock, &now);
    return now.tv_sec * RS_SECOND + now.tv_nsec;
}

/* Takes the place of libc's, for the plugin too. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    int64_t ns = real_ns(clock == CLOCK_REALTIME ? CLOCK_MONOTONIC : clock);
    if (!clock_is_free && (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME)) {
        ns = RS_MIN(ns, atomic_load(&due_ns));
    }
    *time = rs_timespec(ns + (clock == CLOCK_REALTIME ? unix_minus_monotonic_ns : 0));
    return 0;
}

/* A reading is too high by however long the process is descheduled in the middle of it. */
static int64_t measure_unix_minus_monotonic(void)
{
    int64_t least_ns = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t monotonic_ns = real_ns(CLOCK_MONOTONIC);
        int64_t difference_ns = real_ns(CLOCK_REALTIME) - monotonic_ns;
        least_ns = RS_MIN(least_ns, difference_ns);
    }
    return least_ns;
}

static uint64_t hash_first_environment(void)
{
    uint64_t hash = 0;
    for (char **variable = first_environment; *variable != NULL; variable++) {
        hash = rs_hash_mix(hash, (uintptr_t)*variable + strlen(*variable));
    }
    return hash;
}

static char *word(char **line)
{
    char *found = strsep(line, " ");
    return found != NULL ? found : "";
}

static uint64_t number(char **line)
{
    return strtoull(word(line), NULL, 0);
}

/* A number that the script has not been given stands for itself, which makes a foreign pointer. */
static void *lookup(const struct rs_map *map, uint64_t id)
{
    const int64_t *value = rs_map_find(map, (struct rs_key){.low = id});
    return (void *)(value != NULL ? (uintptr_t)*value : id);
}

static void remember(struct rs_map *map, uint64_t id, const void *value)
{
    *rs_map_put(map, (struct rs_key){.low = id}, 0) = (int64_t)(uintptr_t)value;
}

/* In place, so that the text is gone after the callback, as nothing promises that NCCL's is not. */
static char *decode_text(char *hex)
{
    size_t length = strlen(hex) / 2;
    for (size_t i = 0; i < length; i++) {
        hex[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    }
    hex[length] = '\0';
    return hex;
}

static size_t parse_value(char *text, uint64_t *value)
{
    *value = strtoull(text + 1, NULL, 0);
    switch (text[0]) {
    case 'b':
        return sizeof(uint8_t);
    case 'p':
        *value = getpid();
        return sizeof(int32_t);
    case 'i':
        return sizeof(int32_t);
    case 's':
        *value = (uintptr_t)decode_text(text + 1);
        return sizeof(void *);
    case 'h':
        *value = (uintptr_t)lookup(&handles, *value);
        return sizeof(void *);
    default:
        return sizeof(uint64_t);
    }
}

static void *load(const char *path, int flags)
{
    void *loaded = dlopen(path, RTLD_NOW | flags);
    if (loaded == NULL) {
        fprintf(stderr, "play: %s\n", dlerror());
        _exit(2);
    }
    return loaded;
}

static void init(char *line)
{
    int abi = (int)number(&line);
    library = library != NULL ? library : load(plugin_path, RTLD_LOCAL);
    plugin = dlsym(library, rs_intern_format("ncclProfiler_v%d", abi));
    uint64_t context_id = number(&line);
    uint64_t id = number(&line);
    uint64_t name = 0;
    parse_value(word(&line), &name);
    int nodes = (int)number(&line);
    int ranks = (int)number(&line);
    int rank = (int)number(&line);
    void *context = NULL;
    int result = abi < 4    ? plugin->init_v1(&context, &mask)
                 : abi == 4 ? plugin->init_v4(&context, &mask, (const char *)name, id, nodes, ranks, rank, NULL)
                            : plugin->init_v5(&context, id, &mask, (const char *)name, nodes, ranks, rank, NULL);
    if (result != 0 || context == NULL) {
        fputs("play: init failed\n", stderr);
        _exit(2);
    }
    remember(&contexts, context_id, context);
}

static bool is_wanted(uint64_t bits)
{
    return bits == 0 || (bits & __atomic_load_n(&mask, __ATOMIC_RELAXED)) != 0;
}

static void start(char *line)
{
    void *context = lookup(&contexts, number(&line));
    uint64_t id = number(&line);
    uint64_t wanted = number(&line);
    _Alignas(uint64_t) char descriptor[DESCRIPTOR_BYTES];
    memset(descriptor, GARBAGE, sizeof descriptor);
    while (line != NULL) {
        char *field = word(&line);
        size_t offset = strtoul(field, &field, 10);
        uint64_t value = 0;
        size_t size = parse_value(field + 1, &value);
        memcpy(descriptor + offset, &value, size);
    }
    void *handle = NULL;
    if (is_wanted(wanted)) {
        handle = descriptor;
        plugin->start_event(context, &handle, descriptor);
    }
    if (handle == descriptor) {
        fputs("play: the handle was not written\n", stderr);
        _exit(2);
    }
    remember(&handles, id, handle);
}

static void state(char *line)
{
    void *handle = lookup(&handles, number(&line));
    int code = (int)number(&line);
    char *argument = word(&line);
    uint64_t arguments[2] = {0};
    parse_value(argument, arguments);
    if (handle != NULL) {
        plugin->record_state(handle, code, argument[0] == 'n' ? NULL : arguments);
    }
}

/* And whether the list that the process began with is as it was. */
static void print_variable(const char *name)
{
    const char *value = getenv(name);
    printf("%s %s\n", value != NULL ? value : "unset", hash_first_environment() == first_hash ? "intact" : "changed");
}

static void call(void *from, const char *name)
{
    void (*function)(void) = (void (*)(void))dlsym(from, name);
    function();
}

/* A script also passes time before its first init, and after an unload. */
static void flush(void)
{
    if (library != NULL) {
        call(library, "rankscope_flush");
    }
}

static void await(const char *function)
{
    bool was_free = atomic_exchange(&clock_is_free, true);
    if (function != NULL) {
        call(RTLD_DEFAULT, function);
    }
    for (int byte = 0; function == NULL && byte != '\n' && byte != EOF;) {
        byte = getchar();
    }
    /* Ahead of what any thread can read before the clocks are held again. */
    int64_t delay_ns = real_ns(CLOCK_MONOTONIC) + RS_MS - due_ns;
    epoch_ns += delay_ns;
    due_ns += delay_ns;
    clock_is_free = was_free;
}

static void play_other(const char *verb, char *line)
{
    if (strcmp(verb, "library") == 0) {
        load(line, RTLD_GLOBAL);
    } else if (strcmp(verb, "call") == 0) {
        call(RTLD_DEFAULT, line);
    } else if (strcmp(verb, "flush") == 0) {
        flush();
    } else if (strcmp(verb, "getenv") == 0) {
        print_variable(line);
    } else if (strcmp(verb, "unload") == 0) {
        dlclose(library);
        library = NULL;
    } else if (strcmp(verb, "say") == 0) {
        printf("%s %d\n", line, __atomic_load_n(&mask, __ATOMIC_RELAXED));
        fflush(stdout);
    } else if (strcmp(verb, "await") == 0) {
        await(line);
    } else if (strcmp(verb, "kill") == 0) {
        raise(SIGKILL);
    } else if (strcmp(verb, "exit") == 0) {
        _exit(0);
    }
}

static void play_line(char *line)
{
    const char *verb = word(&line);
    if (strcmp(verb, "init") == 0) {
        init(line);
    } else if (strcmp(verb, "start") == 0) {
        start(line);
    } else if (strcmp(verb, "state") == 0) {
        state(line);
    } else if (strcmp(verb, "stop") == 0) {
        plugin->stop_event(lookup(&handles, number(&line)));
    } else if (strcmp(verb, "finalize") == 0) {
        plugin->finalize(lookup(&contexts, number(&line)));
    } else {
        play_other(verb, line);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    while (sem_wait(&worker->has_line) == 0) {
        play_line(worker->line);
        sem_post(&line_done);
    }
    return NULL;
}

static void play_on(struct worker *worker, char *line)
{
    if (!worker->exists) {
        pthread_t thread;
        sem_init(&worker->has_line, 0, 0);
        pthread_create(&thread, NULL, work, worker);
        pthread_detach(thread);
        worker->exists = true;
    }
    worker->line = line;
    sem_post(&worker->has_line);
    sem_wait(&line_done);
}

/* Most of a full recording is skipped at the usual level, and changing threads for that would make the replay late. */
static bool makes_no_call(const char *line)
{
    char *rest = strchr(line, ' ');
    if (rest == NULL) {
        return false;
    }
    uint64_t first = strtoull(rest, &rest, 0);
    if (rs_starts_with(line, "state ") || rs_starts_with(line, "stop ")) {
        return lookup(&handles, first) == NULL;
    }
    if (!rs_starts_with(line, "start ")) {
        return false;
    }
    strtoull(rest, &rest, 0);
    return !is_wanted(strtoull(rest, NULL, 0));
}

int main(int argc, char **argv)
{
    FILE *script = argc == 4 ? fopen(argv[2], "r") : NULL;
    if (script == NULL) {
        fputs("usage: play PLUGIN SCRIPT EPOCH_NS\n", stderr);
        return 2;
    }
    plugin_path = argv[1];
    /* The list is then on the heap, where another setenv would change or free it. */
    setenv("PLAYING", "1", true);
    first_environment = environ;
    first_hash = hash_first_environment();
    epoch_ns = strtoll(argv[3], NULL, 10);
    unix_minus_monotonic_ns = measure_unix_minus_monotonic();
    due_ns = epoch_ns;
    clock_is_free = getenv("PLAY_FREE_CLOCK") != NULL;
    sem_init(&line_done, 0, 0);
    char *text = NULL;
    size_t capacity = 0;
    while (getline(&text, &capacity, script) > 0) {
        char *line = text;
        line[strcspn(line, "\n")] = '\0';
        int64_t scripted_ns = epoch_ns + (int64_t)number(&line);
        due_ns = RS_MAX(scripted_ns, due_ns + SHORTEST_LINE_NS);
        uint64_t thread = number(&line) % MAX_THREADS;
        if (due_ns > real_ns(CLOCK_MONOTONIC)) {
            rs_sleep_until(due_ns);
        }
        if (thread == 0 || makes_no_call(line)) {
            play_line(line);
        } else {
            play_on(&workers[thread], line);
        }
    }
    /* So that the clocks go on from here during the exit. */
    due_ns += RS_SECOND;
    free(text);
    fclose(script);
    return 0;
}
