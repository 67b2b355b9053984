#include "read/kineto/devices.h"

#include "base/files.h"
#include "base/text.h"

#include <unistd.h>

#define MAX_PROPERTIES_BYTES (64 * RS_KIB)

/* The ranks of one host. Those that name no host are taken to be on hosts of one design. */
struct amd_host {
    struct rs_rank **ranks;
    size_t count;
    int32_t lowest; /* of the raw ids */
    int32_t highest;
    int32_t listed; /* GPUs in the device list; 0 if it is absent or shows only some */
};

struct offset_choice {
    int32_t offset; /* RS_UNKNOWN if the evidence leaves it open */
    const char *reason;
};

/* The number of CPU nodes, which come first and have no SIMD units, in a copy of the driver's topology. */
static int32_t count_cpu_nodes(const char *topology, struct rs_error *error)
{
    char *nodes = rs_format("%s/nodes", topology);
    const char *folder = access(nodes, F_OK) == 0 ? nodes : topology;
    int32_t node = 0;
    for (bool is_cpu = true; is_cpu && node != RS_UNKNOWN;) {
        struct rs_out properties = {0};
        char *path = rs_format("%s/%d/properties", folder, node);
        const char *line = NULL;
        if (rs_read_file(path, MAX_PROPERTIES_BYTES, &properties, error)) {
            line = strstr(rs_out_text(&properties), "simd_count");
            rs_fail(error, "%s has no simd_count", path);
        }
        is_cpu = line != NULL && strtol(line + strlen("simd_count"), NULL, 10) == 0;
        node = line == NULL ? RS_UNKNOWN : node + is_cpu;
        rs_out_free(&properties);
        free(path);
    }
    free(nodes);
    return node;
}

/* The offset if each rank used the GPU of its local rank, with `per_host` ranks on a host. */
static int32_t offset_by_local_rank(const struct amd_host *host, int32_t per_host)
{
    int32_t offset = RS_UNKNOWN;
    for (size_t i = 0; i < host->count; i++) {
        const struct rs_identity *who = &host->ranks[i]->who;
        if (who->rank == RS_UNKNOWN) {
            return RS_UNKNOWN;
        }
        int32_t implied = who->raw_device - who->rank % per_host;
        if (implied < 0 || (i > 0 && implied != offset)) {
            return RS_UNKNOWN;
        }
        offset = implied;
    }
    return offset;
}

static struct offset_choice weigh_evidence(const struct amd_host *host)
{
    int32_t span = host->highest - host->lowest + 1;
    /* Node 0 is always a CPU, so these are GPU numbers already, as rocprofiler-sdk writes them. */
    if (host->lowest == 0) {
        return (struct offset_choice){0};
    }
    if (span == host->listed) {
        return (struct offset_choice){host->lowest, "the ranks use every GPU that is listed"};
    }
    /* One id that is on the list may as well be true. */
    if (span == 1 && (host->listed == 0 || host->highest < host->listed)) {
        return (struct offset_choice){RS_UNKNOWN};
    }
    const int32_t host_sizes[] = {host->listed, RS_MAX_RANKS, span};
    for (size_t i = 0; i < RS_COUNT_OF(host_sizes); i++) {
        int32_t offset = host_sizes[i] > 1 ? offset_by_local_rank(host, host_sizes[i]) : RS_UNKNOWN;
        if (offset != RS_UNKNOWN && (host->listed == 0 || host->highest - offset < host->listed)) {
            return (struct offset_choice){offset, "this assumes that each rank used the GPU of its local rank, and "
                                                  "--device-offset overrides it"};
        }
    }
    return (struct offset_choice){RS_UNKNOWN};
}

static void apply(struct rs_job *job, const struct amd_host *host, struct offset_choice finding)
{
    if (finding.offset == RS_UNKNOWN) {
        rs_job_note(job, RS_NOTE_INFO,
                    "AMD device ids are ambiguous and left as they are: roctracer counts CPU nodes before GPUs, and "
                    "the traces do not show how many; give all of a host's ranks, --device-offset or --kfd-topology");
    } else if (finding.offset > host->lowest) {
        rs_job_note(job, RS_NOTE_INFO, "AMD device ids are left as they are: the offset %d exceeds device id %d",
                    finding.offset, host->lowest);
    } else if (finding.offset > 0) {
        rs_job_note(job, RS_NOTE_INFO, "took an offset of %d from AMD device ids, which count CPU nodes first; %s",
                    finding.offset, finding.reason);
    }
    for (size_t i = 0; i < host->count; i++) {
        struct rs_identity *who = &host->ranks[i]->who;
        if (finding.offset > 0 && finding.offset <= host->lowest) {
            who->device -= finding.offset;
        } else {
            who->raw_device = RS_UNKNOWN;
        }
    }
}

/* Takes the leading ranks that share a host. */
static struct amd_host take_host(struct rs_rank **ranks, size_t count)
{
    struct amd_host host = {.ranks = ranks, .lowest = INT32_MAX};
    for (; host.count < count && ranks[host.count]->who.host == ranks[0]->who.host; host.count++) {
        host.lowest = RS_MIN(host.lowest, ranks[host.count]->who.raw_device);
        host.highest = RS_MAX(host.highest, ranks[host.count]->who.raw_device);
        host.listed = RS_MAX(host.listed, ranks[host.count]->listed_devices);
    }
    /* HIP_VISIBLE_DEVICES shortens the list, and leaves the ids alone. */
    if (host.listed == 1 || host.listed <= host.highest - host.lowest) {
        host.listed = 0;
    }
    return host;
}

static struct offset_choice take_options(struct rs_job *job, const struct rs_read_options *options)
{
    struct rs_error error;
    if (options->device_offset != RS_UNKNOWN || options->kfd_topology == NULL) {
        return (struct offset_choice){options->device_offset, "--device-offset says so"};
    }
    int32_t offset = count_cpu_nodes(options->kfd_topology, &error);
    if (offset == RS_UNKNOWN) {
        rs_job_note(job, RS_NOTE_INFO, "the KFD topology is not used: %s", error.message);
    }
    return (struct offset_choice){offset, "the KFD topology has that many"};
}

static int by_host(const void *a, const void *b)
{
    const char *left = (*(struct rs_rank *const *)a)->who.host;
    const char *right = (*(struct rs_rank *const *)b)->who.host;
    return left != NULL && right != NULL ? strcmp(left, right) : RS_COMPARE(left != NULL, right != NULL);
}

void rs_kineto_settle_devices(struct rs_job *job, const struct rs_read_options *options)
{
    RS_VEC(struct rs_rank *) open = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->who.raw_device != RS_UNKNOWN && (*rank)->who.raw_device == (*rank)->who.device) {
            RS_VEC_PUSH(&open, *rank);
        }
    }
    if (open.count == 0) {
        return;
    }
    RS_VEC_SORT(&open, by_host);
    struct offset_choice given = take_options(job, options);
    for (size_t done = 0; done < open.count;) {
        struct amd_host host = take_host(open.items + done, open.count - done);
        apply(job, &host, given.offset != RS_UNKNOWN && host.lowest > 0 ? given : weigh_evidence(&host));
        done += host.count;
    }
    RS_VEC_FREE(&open);
}
