#include "read/rocprof/process.h"

#include "base/intern.h"
#include "base/text.h"

#define AGENT_TYPE_GPU 2
#define MAX_AGENTS 1024

/* Some need all 64 bits. Tools that keep numbers as doubles quote the large ones. */
static int64_t read_number(struct rs_json *json)
{
    if (rs_json_peek(json) == RS_JSON_STRING) {
        return rs_read_amount(json, INT64_MAX);
    }
    uint64_t number = (uint64_t)RS_UNKNOWN;
    rs_json_uint(json, &number);
    return (int64_t)number;
}

/* An id is a number, or an object that has it as its handle. */
static int64_t read_id(struct rs_json *json)
{
    int64_t id = RS_UNKNOWN;
    if (rs_json_peek(json) != RS_JSON_OBJECT) {
        return read_number(json);
    }
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "handle") || RS_JSON_IS(key, "internal")) {
            id = read_number(json);
        }
    }
    return id;
}

static void keep_text(struct rs_map *texts, struct rs_key key, const char *text)
{
    if (text != NULL) {
        rs_map_put(texts, key, (intptr_t)text);
    }
}

static void read_node(struct rs_json *json, struct rs_rocprof_process *process)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "hostname")) {
            process->host = rs_json_interned(json);
        }
    }
}

static void read_metadata(struct rs_json *json, struct rs_rocprof_process *process)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "pid")) {
            process->pid = rs_read_amount(json, INT32_MAX);
        } else if (RS_JSON_IS(key, "node")) {
            read_node(json, process);
        }
    }
}

static struct rs_rocprof_agent read_agent(struct rs_json *json)
{
    struct rs_rocprof_agent agent = {RS_UNKNOWN, RS_UNKNOWN, RS_UNKNOWN, 0, RS_UNKNOWN};
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "id")) {
            agent.handle = read_id(json);
        } else if (RS_JSON_IS(key, "type")) {
            agent.is_gpu = read_id(json) == AGENT_TYPE_GPU;
        } else if (RS_JSON_IS(key, "node_id")) {
            agent.node = rs_read_rank(json);
        } else if (RS_JSON_IS(key, "gpu_index")) {
            agent.index = rs_read_rank(json);
        } else if (RS_JSON_IS(key, "domain")) {
            agent.pci_domain = read_number(json);
        } else if (RS_JSON_IS(key, "location_id")) {
            agent.pci_location = read_number(json);
        } else if (RS_JSON_IS(key, "product_name")) {
            agent.name = rs_json_interned(json);
        }
    }
    return agent;
}

/* Options can leave the formatted name mangled. The others end in the suffix of a kernel's descriptor. */
static const char *read_kernel_name(struct rs_json *json)
{
    static const char *const suffixes[] = {" [clone .kd]", ".kd"};
    const char *name = rs_json_c_string(json);
    for (size_t i = 0; name != NULL && i < RS_COUNT_OF(suffixes); i++) {
        if (rs_ends_with(name, suffixes[i])) {
            return rs_intern_bytes(name, strlen(name) - strlen(suffixes[i]));
        }
    }
    return rs_intern(name);
}

static void read_symbol(struct rs_json *json, struct rs_rocprof_process *process)
{
    int64_t id = RS_UNKNOWN;
    const char *name = NULL;
    RS_JSON_FOR_KEYS (key, json) {
        bool is_name = RS_JSON_IS(key, "formatted_kernel_name") || RS_JSON_IS(key, "demangled_kernel_name") ||
                       RS_JSON_IS(key, "kernel_name");
        if (RS_JSON_IS(key, "kernel_id")) {
            id = read_id(json);
        } else if (is_name && (name == NULL || *name == '\0' || rs_starts_with(name, "_Z"))) {
            const char *other = read_kernel_name(json);
            name = other != NULL && *other != '\0' ? other : name;
        }
    }
    keep_text(&process->kernel_names, (struct rs_key){.low = id}, name);
}

/* The places in these two lists are a record's kind and operation. */
static void read_call_names(struct rs_json *json, struct rs_rocprof_process *process, uint64_t kind)
{
    RS_JSON_FOR_KEYS (key, json) {
        uint64_t operation = 0;
        if (RS_JSON_IS(key, "operations")) {
            RS_JSON_FOR_ITEMS (json) {
                rs_json_count_record(json);
                keep_text(&process->call_names, (struct rs_key){kind, operation++}, rs_json_interned(json));
            }
        }
    }
}

static void read_marker_text(struct rs_json *json, struct rs_rocprof_process *process)
{
    int64_t correlation = RS_UNKNOWN;
    const char *text = NULL;
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "key")) {
            correlation = read_id(json);
        } else if (RS_JSON_IS(key, "value")) {
            text = rs_json_interned(json);
        }
    }
    keep_text(&process->marker_texts, (struct rs_key){.low = correlation}, text);
}

static void read_strings(struct rs_json *json, struct rs_rocprof_process *process)
{
    RS_JSON_FOR_KEYS (key, json) {
        uint64_t kind = 0;
        if (RS_JSON_IS(key, "buffer_records")) {
            RS_JSON_FOR_ITEMS (json) {
                read_call_names(json, process, kind++);
            }
        } else if (RS_JSON_IS(key, "marker_api")) {
            RS_JSON_FOR_ITEMS (json) {
                read_marker_text(json, process);
            }
        }
    }
}

/* Older releases give only the hardware's queue, which several streams may share. */
static void read_dispatch(struct rs_json *json, struct rs_rocprof_record *record)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "agent_id")) {
            record->agent = read_id(json);
        } else if (RS_JSON_IS(key, "kernel_id")) {
            record->kernel = read_id(json);
        } else if (RS_JSON_IS(key, "queue_id") && record->stream == RS_UNKNOWN) {
            record->stream = read_id(json);
        }
    }
}

static struct rs_rocprof_record read_record(struct rs_json *json)
{
    struct rs_rocprof_record record = {RS_NO_TIME, RS_NO_TIME, RS_UNKNOWN, RS_UNKNOWN, RS_UNKNOWN,
                                       RS_UNKNOWN, RS_UNKNOWN, RS_UNKNOWN, RS_UNKNOWN, RS_UNKNOWN};
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "start_timestamp")) {
            record.start_ns = read_number(json);
        } else if (RS_JSON_IS(key, "end_timestamp")) {
            record.end_ns = read_number(json);
        } else if (RS_JSON_IS(key, "thread_id")) {
            record.thread = read_number(json);
        } else if (RS_JSON_IS(key, "correlation_id")) {
            record.correlation = read_id(json);
        } else if (RS_JSON_IS(key, "kind")) {
            record.kind = (int32_t)read_id(json);
        } else if (RS_JSON_IS(key, "operation")) {
            record.operation = (int32_t)read_id(json);
        } else if (RS_JSON_IS(key, "stream_id")) {
            record.stream = read_id(json);
        } else if (RS_JSON_IS(key, "dst_agent_id")) {
            record.agent = read_id(json);
        } else if (RS_JSON_IS(key, "src_agent_id")) {
            record.source_agent = read_id(json);
        } else if (RS_JSON_IS(key, "dispatch_info")) {
            read_dispatch(json, &record);
        }
    }
    return record;
}

static void read_list(struct rs_json *json, struct rs_rocprof_process *process, size_t list)
{
    RS_JSON_FOR_ITEMS (json) {
        rs_json_count_record(json);
        struct rs_rocprof_record record = read_record(json);
        if (!rs_json_failed(json)) {
            RS_VEC_PUSH(&process->lists[list], record);
        }
    }
}

static void read_lists(struct rs_json *json, struct rs_rocprof_process *process)
{
    static const char *const names[RS_ROCPROF_LISTS] = {
        [RS_ROCPROF_DISPATCHES] = "kernel_dispatch", [RS_ROCPROF_COPIES] = "memory_copy",
        [RS_ROCPROF_HIP_CALLS] = "hip_api",          [RS_ROCPROF_RCCL_CALLS] = "rccl_api",
        [RS_ROCPROF_MARKERS] = "marker_api",
    };
    RS_JSON_FOR_KEYS (key, json) {
        for (size_t list = 0; list < RS_ROCPROF_LISTS; list++) {
            if (key.length == strlen(names[list]) && memcmp(key.data, names[list], key.length) == 0) {
                read_list(json, process, list);
                break;
            }
        }
    }
}

void rs_rocprof_read_process(struct rs_json *json, struct rs_rocprof_process *process)
{
    *process = (struct rs_rocprof_process){.pid = RS_UNKNOWN};
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "metadata")) {
            read_metadata(json, process);
        } else if (RS_JSON_IS(key, "strings")) {
            read_strings(json, process);
        } else if (RS_JSON_IS(key, "buffer_records")) {
            read_lists(json, process);
        } else if (RS_JSON_IS(key, "kernel_symbols")) {
            RS_JSON_FOR_ITEMS (json) {
                read_symbol(json, process);
            }
        } else if (RS_JSON_IS(key, "agents")) {
            RS_JSON_FOR_ITEMS (json) {
                if (process->agents.count < MAX_AGENTS) {
                    RS_VEC_PUSH(&process->agents, read_agent(json));
                }
            }
        }
    }
}

void rs_rocprof_free_process(struct rs_rocprof_process *process)
{
    RS_VEC_FREE(&process->agents);
    rs_map_free(&process->kernel_names);
    rs_map_free(&process->call_names);
    rs_map_free(&process->marker_texts);
    for (size_t list = 0; list < RS_ROCPROF_LISTS; list++) {
        RS_VEC_FREE(&process->lists[list]);
    }
}
