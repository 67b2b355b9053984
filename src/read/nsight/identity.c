#include "read/nsight/identity.h"

#if RS_HAS_SQLITE

#include "base/intern.h"
#include "base/text.h"
#include "format/launcher.h"

#include <strings.h>

#define MAX_GPUS 256
#define MAX_VARIABLES 4096

struct gpu {
    int64_t id;
    const char *name;
    const char *bus;
    const char *uuid;
};

typedef RS_VEC(struct gpu) gpus;

/* Entries such as RANK=3 or RANK="3", each ended by a NUL. They may hold secrets, so few of them are ever interned. */
typedef RS_VEC(char *) environment;

static const char *text_or_null(struct rs_query *row, int column)
{
    const char *text = rs_query_text(row, column);
    return text != NULL && *text != '\0' ? rs_intern(text) : NULL;
}

static struct gpu *find_gpu(const gpus *known, int64_t id)
{
    RS_VEC_FOR (gpu, known) {
        if (gpu->id == id) {
            return gpu;
        }
    }
    return NULL;
}

static gpus read_gpus(struct rs_database *database)
{
    gpus known = {0};
    RS_FOR_ROWS (row, database, "SELECT id, name, busLocation FROM TARGET_INFO_GPU") {
        if (known.count < MAX_GPUS) {
            RS_VEC_PUSH(&known,
                        (struct gpu){rs_query_int(row, 0, RS_UNKNOWN), text_or_null(row, 1), text_or_null(row, 2)});
        }
    }
    RS_FOR_ROWS (row, database, "SELECT id, uuid FROM TARGET_INFO_GPU") {
        struct gpu *gpu = find_gpu(&known, rs_query_int(row, 0, RS_UNKNOWN));
        const char *uuid = text_or_null(row, 1);
        if (gpu != NULL && uuid != NULL) {
            gpu->uuid = rs_intern_format("%s%s", strchr(uuid, '-') == uuid + strlen("GPU") ? "" : "GPU-", uuid);
        }
    }
    return known;
}

/* nvidia-smi numbers a host's GPUs in the order of their buses, which Nsight's own ids need not follow. */
static int64_t true_number(const gpus *known, const struct gpu *gpu)
{
    int64_t earlier = 0;
    RS_VEC_FOR (other, known) {
        if (other->bus == NULL || gpu->bus == NULL || other->id >= (int64_t)known->count) {
            return gpu->id;
        }
        earlier += strcasecmp(other->bus, gpu->bus) < 0;
    }
    return earlier;
}

static int32_t as_device(int64_t number)
{
    return number >= 0 && number < RS_MAX_RANKS ? (int32_t)number : RS_UNKNOWN;
}

/* A kernel has its process's own number for the GPU, which CUDA_VISIBLE_DEVICES changes. */
static void place_on_gpu(const gpus *known, const int64_t *id, int64_t own_number, struct rs_identity *who)
{
    const struct gpu *gpu = id != NULL ? find_gpu(known, *id) : NULL;
    who->device = as_device(gpu != NULL ? true_number(known, gpu) : id != NULL ? *id : own_number);
    who->raw_device = who->device != own_number ? as_device(own_number) : RS_UNKNOWN;
    if (gpu != NULL) {
        who->gpu_name = gpu->name;
        who->gpu_pci = gpu->bus;
        who->gpu_uuid = gpu->uuid;
    }
}

void rs_nsight_identify(struct rs_database *database, struct rs_gpu_profile *profile)
{
    gpus known = read_gpus(database);
    struct rs_map ids = {0};
    const char *host = NULL;
    RS_FOR_ROWS (row, database, "SELECT value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'Hostname'") {
        host = text_or_null(row, 0);
    }
    RS_FOR_ROWS (row, database, "SELECT pid, cudaId, gpuId FROM TARGET_INFO_CUDA_DEVICE") {
        rs_map_put(&ids, (struct rs_key){rs_query_int(row, 0, RS_UNKNOWN), rs_query_int(row, 1, RS_UNKNOWN)},
                   rs_query_int(row, 2, RS_UNKNOWN));
    }
    RS_VEC_FOR (used, &profile->gpus) {
        struct rs_identity *who = &used->rank->who;
        who->host = host;
        who->pid = used->process != 0 ? (int32_t)(used->process & RS_NSIGHT_ID_MASK) : RS_UNKNOWN;
        place_on_gpu(&known, rs_map_find(&ids, (struct rs_key){who->pid, used->gpu}), used->gpu, who);
    }
    rs_map_free(&ids);
    RS_VEC_FREE(&known);
}

static void add_variables(environment *variables, const char *text, const char *separators)
{
    while (text != NULL && *text != '\0' && variables->count < MAX_VARIABLES) {
        size_t length = strcspn(text, separators);
        RS_VEC_PUSH(variables, rs_format("%.*s", (int)length, text));
        text += length + (text[length] != '\0');
    }
}

static const char *find_variable(void *context, const char *name)
{
    RS_VEC_FOR (entry, (const environment *)context) {
        if (rs_starts_with(*entry, name) && (*entry)[strlen(name)] == '=') {
            const char *value = *entry + strlen(name) + 1;
            value += *value == '"';
            return rs_intern_bytes(value, strcspn(value, "\""));
        }
    }
    return NULL;
}

void rs_nsight_read_launcher(struct rs_database *database, struct rs_job *job)
{
    environment variables = {0};
    RS_FOR_ROWS (row, database, "SELECT value FROM META_DATA_CAPTURE WHERE name = 'PROCESS_0:ENVIRONMENT_VARIABLE'") {
        add_variables(&variables, rs_query_text(row, 0), "");
    }
    RS_FOR_ROWS (row, database, "SELECT value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'DeviceEnvironment'") {
        add_variables(&variables, rs_query_text(row, 0), ";");
    }
    struct rs_launcher launcher = rs_launcher_of((struct rs_variables){find_variable, &variables});
    RS_VEC_FOR (rank, &job->ranks) {
        struct rs_identity *who = &(*rank)->who;
        who->job = launcher.job;
        who->attempt = launcher.attempt;
        if (job->ranks.count == 1 && launcher.rank != RS_UNKNOWN) {
            who->rank = launcher.rank;
            who->world_size = launcher.world_size > launcher.rank ? launcher.world_size : RS_UNKNOWN;
        }
    }
    RS_VEC_FOR (entry, &variables) {
        free(*entry);
    }
    RS_VEC_FREE(&variables);
}

#endif
