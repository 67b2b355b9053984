/*
 * One rank of a real NCCL job: job SCENARIO RANK SIZE DEVICE ID_FILE. It prints what it measures as "key value" lines.
 * It is plain C under a name that leaves it to nvcc, so that nothing else needs CUDA.
 */
#include <cuda_runtime.h>
#include <nccl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SMALLEST_BYTES 64
#define BUFFER_BYTES (256 * MIB)
#define REPEATS 20
#define STEPS 200
#define STEP_US 5000
#define DELAY_US 20000
#define FOR_EVER_US 3600000000U
/* More than the 64 stamps that NCCL keeps for a channel. */
#define BURST 100
#define DIRECT_EVERY 10
/* Over 32 channels, NCCL leaves the last one none of this. */
#define UNEVEN_BYTES (2 * MIB + 4096)

#define MUST(call) require(#call, (int)(call))

static int rank;
static int size;
static ncclComm_t comm;
static cudaStream_t stream;
static char *input;
static char *output;

static void require(const char *call, int status)
{
    if (status != 0) {
        fprintf(stderr, "%s failed with %d\n", call, status);
        exit(EXIT_FAILURE);
    }
}

static void all_reduce(size_t bytes)
{
    MUST(ncclAllReduce(input, output, bytes / sizeof(float), ncclFloat, ncclSum, comm, stream));
}

static void broadcast(size_t bytes, int root)
{
    MUST(ncclBroadcast(input, output + root * bytes, bytes, ncclChar, root, comm, stream));
}

/* Each call has a group of its own inside the caller's, as in PyTorch. */
static void exchange(size_t bytes, int to, int from)
{
    MUST(ncclGroupStart());
    MUST(ncclSend(input + to * bytes, bytes, ncclChar, to, comm, stream));
    MUST(ncclGroupEnd());
    MUST(ncclGroupStart());
    MUST(ncclRecv(output + from * bytes, bytes, ncclChar, from, comm, stream));
    MUST(ncclGroupEnd());
}

static void ring(size_t bytes)
{
    MUST(ncclGroupStart());
    exchange(bytes, (rank + 1) % size, (rank + size - 1) % size);
    MUST(ncclGroupEnd());
}

static void all_to_all(void)
{
    MUST(ncclGroupStart());
    for (int peer = 0; peer < size; peer++) {
        exchange(MIB, peer, peer);
    }
    MUST(ncclGroupEnd());
}

static cudaEvent_t mark(void)
{
    cudaEvent_t event;
    MUST(cudaEventCreate(&event));
    MUST(cudaEventRecord(event, stream));
    return event;
}

static double us_between(cudaEvent_t start, cudaEvent_t end)
{
    float ms;
    MUST(cudaEventSynchronize(end));
    MUST(cudaEventElapsedTime(&ms, start, end));
    return 1000.0 * ms;
}

/* Neighbours differ in size, so that one's stamps cannot pass for another's. */
static void all_reduce_by_turn(int turn)
{
    all_reduce(BUFFER_BYTES >> turn % 3);
}

/* They are all enqueued at once, so that no launch falls between two events. */
static void time_each(void (*enqueue)(int turn))
{
    cudaEvent_t events[REPEATS + 1];
    all_reduce(BUFFER_BYTES);
    events[0] = mark();
    for (int turn = 0; turn < REPEATS; turn++) {
        enqueue(turn);
        events[turn + 1] = mark();
    }
    for (int turn = 0; turn < REPEATS; turn++) {
        printf("event_us %f\n", us_between(events[turn], events[turn + 1]));
    }
}

static void every_kind(void)
{
    for (int i = 0; i < REPEATS; i++) {
        all_reduce(MIB);
        MUST(ncclAllGather(input, output, MIB, ncclChar, comm, stream));
        MUST(ncclReduceScatter(input, output, MIB, ncclChar, ncclSum, comm, stream));
        MUST(ncclReduce(input, output, MIB, ncclChar, ncclSum, 0, comm, stream));
        broadcast(MIB, 0);
        ring(MIB);
        all_to_all();
    }
}

static void timed(void)
{
    time_each(all_reduce_by_turn);
}

static void after_all_to_all(void)
{
    all_to_all();
    timed();
}

static void after_uneven_send(void)
{
    ring(UNEVEN_BYTES);
    timed();
}

static void after_broadcast(void)
{
    broadcast(BUFFER_BYTES / 2, 0);
    timed();
}

static void after_grouped_broadcasts(void)
{
    MUST(ncclGroupStart());
    for (int root = 0; root < size; root++) {
        broadcast(MIB, root);
    }
    MUST(ncclGroupEnd());
    timed();
}

static cudaGraph_t graph;
static cudaGraphExec_t executable;

static void replay(int turn)
{
    (void)turn;
    MUST(cudaGraphLaunch(executable, stream));
}

/* The direct call makes the connections, which a capture cannot. */
static void capture(size_t bytes)
{
    all_reduce(bytes);
    MUST(cudaStreamSynchronize(stream));
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    all_reduce(bytes);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiateWithFlags(&executable, graph, 0));
}

/* NCCL will not destroy a communicator that a graph still uses. */
static void drop_graph(void)
{
    MUST(cudaGraphExecDestroy(executable));
    MUST(cudaGraphDestroy(graph));
}

static void graph_replays(void)
{
    capture(BUFFER_BYTES);
    time_each(replay);
    drop_graph();
}

/* Each is waited for, as a server does, since launching a graph again resets its events. */
static void replays_after_direct_call(void)
{
    capture(BUFFER_BYTES);
    all_reduce(BUFFER_BYTES);
    for (int turn = 0; turn < REPEATS; turn++) {
        usleep(STEP_US);
        all_reduce(BUFFER_BYTES / 2);
        cudaEvent_t start = mark();
        replay(turn);
        printf("event_us %f\n", us_between(start, mark()));
    }
    drop_graph();
}

/* In the strictest mode, which a careless CUDA call on any thread would break. */
static void capture_beside_timing(void)
{
    cudaStream_t other;
    MUST(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    all_to_all();
    for (int turn = 0; turn < REPEATS; turn++) {
        all_reduce(BUFFER_BYTES);
        MUST(cudaStreamBeginCapture(other, cudaStreamCaptureModeGlobal));
        MUST(cudaMemsetAsync(input, 0, SMALLEST_BYTES, other));
        usleep(DELAY_US);
        MUST(cudaStreamEndCapture(other, &graph));
        MUST(cudaGraphDestroy(graph));
    }
}

/* The GPU works through the burst while the process, and so NCCL's polling, is stopped. */
static void after_overrun(void)
{
    for (int i = 0; i < REPEATS + BURST; i++) {
        all_reduce(i < REPEATS ? BUFFER_BYTES : MIB);
    }
    printf("stopping 1\n");
    raise(SIGSTOP);
    MUST(cudaStreamSynchronize(stream));
    timed();
}

static void sleep_for(void *us)
{
    usleep((uintptr_t)us);
}

/* The last rank loses this much in a step. */
struct fault {
    unsigned host_us;
    unsigned device_us;
};

static void take_step(void (*communicate)(int step), int step, struct fault fault)
{
    usleep(STEP_US + (rank == size - 1 ? fault.host_us : 0));
    if (rank == size - 1 && fault.device_us > 0) {
        MUST(cudaLaunchHostFunc(stream, sleep_for, (void *)(uintptr_t)fault.device_us));
    }
    communicate(step);
    MUST(cudaStreamSynchronize(stream));
}

static void train(void (*communicate)(int step), unsigned host_us, unsigned device_us)
{
    struct fault fault = {host_us, device_us};
    for (int step = 0; step < STEPS; step++) {
        take_step(communicate, step, fault);
    }
}

static void dense_step(int step)
{
    (void)step;
    all_reduce(MIB);
}

static void experts_step(int step)
{
    all_to_all();
    dense_step(step);
}

static void server_step(int step)
{
    (step % DIRECT_EVERY == 0 ? dense_step : replay)(step);
}

static void steady(void)
{
    train(dense_step, 0, 0);
}

static void last_is_late(void)
{
    train(dense_step, DELAY_US, 0);
}

static void experts_late_host(void)
{
    train(experts_step, DELAY_US, 0);
}

static void experts_late_device(void)
{
    train(experts_step, 0, DELAY_US);
}

static void experts_stuck_device(void)
{
    struct fault stuck = {0, FOR_EVER_US};
    train(experts_step, 0, 0);
    printf("hanging 1\n");
    take_step(experts_step, 0, stuck);
}

static void serve(unsigned host_us, unsigned device_us)
{
    capture(MIB);
    train(server_step, host_us, device_us);
    drop_graph();
}

static void server_late_host(void)
{
    serve(DELAY_US, 0);
}

static void server_late_device(void)
{
    serve(0, DELAY_US);
}

static void last_never_connects(void)
{
    steady();
    printf("hanging 1\n");
    if (rank == 0) {
        MUST(ncclRecv(output, MIB, ncclChar, size - 1, comm, stream));
    } else if (rank < size - 1) {
        all_reduce(MIB);
    }
    usleep(FOR_EVER_US);
}

static void last_is_killed(void)
{
    steady();
    if (rank == size - 1) {
        raise(SIGKILL);
    }
    steady();
}

static void sweep_sizes(void)
{
    for (size_t bytes = SMALLEST_BYTES; bytes <= BUFFER_BYTES; bytes *= 16) {
        all_reduce(bytes);
        cudaEvent_t start = mark();
        for (int step = 0; step < STEPS; step++) {
            all_reduce(bytes);
        }
        printf("direct:%zu %f\n", bytes, us_between(start, mark()) / STEPS);
    }
}

static void sweep_after_all_to_all(void)
{
    all_to_all();
    sweep_sizes();
}

static void sweep(void)
{
    sweep_sizes();
    capture(SMALLEST_BYTES);
    replay(0);
    cudaEvent_t start = mark();
    for (int step = 0; step < STEPS; step++) {
        replay(step);
    }
    printf("graph:%d %f\n", SMALLEST_BYTES, us_between(start, mark()) / STEPS);
    drop_graph();
}

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

static const struct scenario {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(every_kind),        SCENARIO(timed),           SCENARIO(after_all_to_all),
    SCENARIO(after_uneven_send), SCENARIO(after_broadcast), SCENARIO(after_grouped_broadcasts),
    SCENARIO(graph_replays),     SCENARIO(steady),          SCENARIO(last_is_late),
    SCENARIO(last_is_killed), SCENARIO(sweep), SCENARIO(sweep_after_all_to_all), SCENARIO(replays_after_direct_call), SCENARIO(capture_beside_timing), SCENARIO(after_overrun), SCENARIO(experts_late_host), SCENARIO(experts_late_device), SCENARIO(experts_stuck_device), SCENARIO(server_late_host), SCENARIO(server_late_device), SCENARIO(last_never_connects),
};

static const struct scenario *find_scenario(const char *name)
{
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(scenarios[i].name, name) == 0) {
            return &scenarios[i];
        }
    }
    return NULL;
}

static ncclUniqueId publish_id(const char *path)
{
    ncclUniqueId id;
    MUST(ncclGetUniqueId(&id));
    FILE *file = fopen(path, "wb");
    require("writing the id", file == NULL || fwrite(&id, sizeof id, 1, file) != 1 || fclose(file) != 0);
    return id;
}

static ncclUniqueId await_id(const char *path)
{
    ncclUniqueId id;
    for (size_t got = 0; got != 1; usleep(STEP_US)) {
        FILE *file = fopen(path, "rb");
        if (file != NULL) {
            got = fread(&id, sizeof id, 1, file);
            fclose(file);
        }
    }
    return id;
}

static void set_up(int device, const char *id_file)
{
    MUST(cudaSetDevice(device));
    MUST(cudaStreamCreate(&stream));
    MUST(cudaMalloc((void **)&input, BUFFER_BYTES));
    MUST(cudaMalloc((void **)&output, BUFFER_BYTES));
    MUST(ncclCommInitRank(&comm, size, rank == 0 ? publish_id(id_file) : await_id(id_file), rank));
    int version;
    MUST(ncclGetVersion(&version));
    printf("version %d\n", version);
}

int main(int argc, char **argv)
{
    const struct scenario *scenario = argc == 6 ? find_scenario(argv[1]) : NULL;
    if (scenario == NULL) {
        fprintf(stderr, "usage: job SCENARIO RANK SIZE DEVICE ID_FILE\n");
        return EXIT_FAILURE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    rank = atoi(argv[2]);
    size = atoi(argv[3]);
    set_up(atoi(argv[4]), argv[5]);
    scenario->run();
    MUST(cudaStreamSynchronize(stream));
    /* NCCL 2.31 throws away the kernel events that it has not delivered by the destroy. */
    usleep(DELAY_US);
    printf("finished 1\n");
    MUST(ncclCommDestroy(comm));
    return EXIT_SUCCESS;
}
