#include "read/rocprof/rocprof.h"

#include "base/intern.h"
#include "base/text.h"
#include "read/profile/builder.h"
#include "read/profile/ranks.h"
#include "read/rocprof/process.h"

#define TOP_KEY "rocprofiler-sdk-tool"
/* A PCI location holds, from its lowest bit, 3 bits of function, 5 of device and 8 of bus. */
#define PCI_FUNCTIONS 8
#define PCI_DEVICES 32

static const char *text_of(const struct rs_map *texts, struct rs_key key)
{
    const int64_t *text = rs_map_find(texts, key);
    return text != NULL ? (const char *)(intptr_t)*text : "";
}

static const struct rs_rocprof_agent *find_gpu(const struct rs_rocprof_process *process, int64_t handle)
{
    RS_VEC_FOR (agent, &process->agents) {
        if (agent->handle == handle && agent->is_gpu) {
            return agent;
        }
    }
    return NULL;
}

/* Where the file does not number the GPUs, they count in the order of their nodes. */
static int32_t device_number(const struct rs_rocprof_process *process, const struct rs_rocprof_agent *gpu)
{
    int32_t earlier = 0;
    RS_VEC_FOR (agent, &process->agents) {
        earlier += agent->is_gpu && agent->node < gpu->node;
    }
    return gpu->index != RS_UNKNOWN ? (int32_t)gpu->index : earlier;
}

static void identify(const struct rs_rocprof_process *process, const struct rs_profiled_gpu *used)
{
    const struct rs_rocprof_agent *gpu = find_gpu(process, used->gpu);
    struct rs_identity *who = &used->rank->who;
    who->host = process->host;
    who->pid = (int32_t)process->pid;
    if (gpu == NULL) {
        return;
    }
    who->device = device_number(process, gpu);
    who->raw_device = gpu->node != who->device ? (int32_t)gpu->node : RS_UNKNOWN;
    who->gpu_name = gpu->name;
    if (gpu->pci_location > 0) {
        unsigned location = (uint16_t)gpu->pci_location;
        who->gpu_pci =
            rs_intern_format("%04x:%02x:%02x.%x", (unsigned)gpu->pci_domain, location / PCI_FUNCTIONS / PCI_DEVICES,
                             location / PCI_FUNCTIONS % PCI_DEVICES, location % PCI_FUNCTIONS);
    }
}

static struct rs_gpu_work work_of(const struct rs_rocprof_record *record, int64_t gpu, const char *name, bool is_copy)
{
    return (struct rs_gpu_work){.gpu = gpu,
                                .stream = RS_MAX(record->stream, 0),
                                .correlation = record->correlation,
                                .start_ns = record->start_ns,
                                .end_ns = record->end_ns,
                                .name = name,
                                .is_copy = is_copy};
}

/* HIP does most of its copies and memsets with kernels of its own. */
static void add_work(struct rs_gpu_profile *profile, const struct rs_rocprof_process *process)
{
    RS_VEC_FOR (record, &process->lists[RS_ROCPROF_DISPATCHES]) {
        const char *name = text_of(&process->kernel_names, (struct rs_key){.low = record->kernel});
        struct rs_gpu_work work = work_of(record, record->agent, name, rs_starts_with(name, "__amd_rocclr_"));
        rs_gpu_profile_add_work(profile, &work);
    }
    const char *name = rs_intern("Memcpy");
    RS_VEC_FOR (record, &process->lists[RS_ROCPROF_COPIES]) {
        int64_t gpu = find_gpu(process, record->agent) != NULL ? record->agent : record->source_agent;
        struct rs_gpu_work work = work_of(record, gpu, name, true);
        rs_gpu_profile_add_work(profile, &work);
    }
}

static void add_ranges(struct rs_gpu_profile *profile, const struct rs_rocprof_process *process,
                       enum rs_rocprof_list list,
                       void (*add)(struct rs_gpu_profile *profile, const struct rs_host_range *range))
{
    RS_VEC_FOR (record, &process->lists[list]) {
        const char *name = list == RS_ROCPROF_MARKERS
                               ? text_of(&process->marker_texts, (struct rs_key){.low = record->correlation})
                               : text_of(&process->call_names, (struct rs_key){record->kind, record->operation});
        if (*name != '\0' && record->correlation != RS_UNKNOWN) {
            add(profile, &(struct rs_host_range){0, record->thread, record->correlation, record->start_ns,
                                                 record->end_ns, name});
        }
    }
}

/* A kernel has the correlation of the innermost call that was traced, which is HIP's or else RCCL's. */
static void read_process(struct rs_json *json, struct rs_document *document)
{
    struct rs_rocprof_process process;
    struct rs_gpu_profile profile = {document};
    rs_rocprof_read_process(json, &process);
    add_work(&profile, &process);
    add_ranges(&profile, &process, RS_ROCPROF_RCCL_CALLS, rs_gpu_profile_add_launch);
    add_ranges(&profile, &process, RS_ROCPROF_HIP_CALLS, rs_gpu_profile_add_launch);
    add_ranges(&profile, &process, RS_ROCPROF_RCCL_CALLS, rs_gpu_profile_add_call);
    add_ranges(&profile, &process, RS_ROCPROF_MARKERS, rs_gpu_profile_add_annotation);
    RS_VEC_FOR (used, &profile.gpus) {
        identify(&process, used);
    }
    rs_gpu_profile_finish(&profile);
    rs_rocprof_free_process(&process);
}

static void read_processes(struct rs_json *json, struct rs_document *document)
{
    if (rs_json_peek(json) == RS_JSON_OBJECT) {
        read_process(json, document);
        return;
    }
    RS_JSON_FOR_ITEMS (json) {
        rs_json_count_record(json);
        if (document->job->ranks.count < RS_MAX_RANKS) {
            read_process(json, document);
        }
    }
}

static bool read_results(struct rs_document *document, struct rs_error *error)
{
    struct rs_json json;
    rs_json_open(&json, document->input);
    while (!rs_json_failed(&json) && rs_json_next_record(&json)) {
        RS_JSON_FOR_KEYS (key, &json) {
            if (RS_JSON_IS(key, TOP_KEY)) {
                read_processes(&json, document);
            }
        }
    }
    const char *problem = rs_input_problem(document->input);
    problem = problem != NULL ? problem : rs_json_failed(&json) ? json.failure : json.damage.first_cause;
    long long offset = rs_json_offset(&json);
    rs_json_close(&json);
    if (problem == NULL) {
        return document->job->ranks.count > 0 ||
               rs_fail(error, "%s: these results of rocprofv3 have no kernel; profile with --kernel-trace",
                       document->path);
    }
    rs_job_note(document->job, RS_NOTE_DOUBT, "%s: read up to byte offset %lld, where %s", document->path, offset,
                problem);
    return document->job->ranks.count > 0 ||
           rs_fail(error, "%s: no kernel comes before byte offset %lld, where %s", document->path, offset, problem);
}

static bool recognises(const char *head, size_t length)
{
    struct rs_json json;
    struct rs_json_text key;
    rs_json_open_text(&json, head, length);
    bool is_ours = rs_json_enter_object(&json) && rs_json_next_key(&json, &key) && RS_JSON_IS(key, TOP_KEY);
    rs_json_close(&json);
    return is_ours;
}

const struct rs_reader rs_reader_rocprof = {"rocprof", recognises, read_results, rs_profile_number_ranks};
