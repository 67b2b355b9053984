#include "read/kineto/header.h"

#include "base/intern.h"

static int32_t read_below(struct rs_json *json, int64_t limit)
{
    int64_t value;
    return rs_json_int(json, &value) && value >= 0 && value < limit ? (int32_t)value : RS_UNKNOWN;
}

/* An array when Python wrote it, and a string in on-demand traces. */
static struct rs_torch_ranks read_members(struct rs_json *json)
{
    struct rs_torch_ranks members = {.last = RS_UNKNOWN};
    if (rs_json_peek(json) == RS_JSON_STRING) {
        const char *text = rs_json_c_string(json);
        return text != NULL ? rs_torch_parse_ranks(text) : members;
    }
    RS_JSON_FOR_ITEMS (json) {
        int32_t rank = read_below(json, RS_MAX_RANKS);
        members.truncated |= rank == RS_UNKNOWN || members.ranks.count == RS_MAX_RANKS;
        if (!members.truncated) {
            RS_VEC_PUSH(&members.ranks, rank);
        }
    }
    return members;
}

static void read_group(struct rs_json *json, struct rs_kineto_header *header)
{
    struct rs_kineto_group group = {.size = RS_UNKNOWN};
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "pg_name")) {
            group.name = rs_json_interned(json);
        } else if (RS_JSON_IS(key, "pg_desc")) {
            group.description = rs_json_interned(json);
        } else if (RS_JSON_IS(key, "backend_config")) {
            group.backends = rs_json_interned(json);
        } else if (RS_JSON_IS(key, "pg_size")) {
            group.size = read_below(json, RS_MAX_RANKS + 1);
        } else if (RS_JSON_IS(key, "ranks")) {
            RS_VEC_FREE(&group.members.ranks);
            group.members = read_members(json);
        }
    }
    if (group.name == NULL || !rs_torch_complete_ranks(&group.members, group.size, &header->filled_ranks)) {
        RS_VEC_FREE(&group.members.ranks);
    }
    if (group.name != NULL) {
        RS_VEC_PUSH(&header->groups, group);
    }
}

static void read_distributed(struct rs_json *json, struct rs_kineto_header *header)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "rank")) {
            header->rank = read_below(json, RS_MAX_RANKS);
        } else if (RS_JSON_IS(key, "world_size")) {
            int64_t size = RS_UNKNOWN;
            header->has_too_many_ranks = rs_json_int(json, &size) && size > RS_MAX_RANKS;
            header->world_size = size >= 0 && size <= RS_MAX_RANKS ? (int32_t)size : RS_UNKNOWN;
        } else if (RS_JSON_IS(key, "nccl_version")) {
            const char *version = rs_json_interned(json);
            header->is_on_demand = version == rs_intern("unknown");
            header->nccl_version = header->is_on_demand ? NULL : version;
        } else if (RS_JSON_IS(key, "pg_config") && rs_json_enter_array(json)) {
            while (rs_json_next_item(json)) {
                read_group(json, header);
            }
        }
    }
}

static void read_devices(struct rs_json *json, struct rs_kineto_header *header)
{
    RS_JSON_FOR_ITEMS (json) {
        header->listed_devices += header->listed_devices < RS_MAX_RANKS;
        RS_JSON_FOR_KEYS (key, json) {
            if (RS_JSON_IS(key, "name")) {
                header->gpu_name = rs_json_interned(json);
            }
        }
    }
}

static void read_base(struct rs_json *json, struct rs_kineto_header *header)
{
    int64_t base_ns;
    if (rs_json_int(json, &base_ns) && base_ns >= 0 && base_ns < RS_MAX_TIME) {
        header->base_ns = base_ns;
    }
}

static void read_host(struct rs_json *json, struct rs_kineto_header *header)
{
    header->host = rs_json_interned(json);
}

static void read_device_offset(struct rs_json *json, struct rs_kineto_header *header)
{
    header->device_offset = read_below(json, RS_MAX_RANKS);
}

static const struct {
    const char *key;
    void (*read)(struct rs_json *json, struct rs_kineto_header *header);
} members[] = {
    {"distributedInfo", read_distributed},
    {"deviceProperties", read_devices},
    {"computeProperties", read_devices},
    {"baseTimeNanoseconds", read_base},
    {"host_name", read_host},
    {RS_KINETO_DEVICE_OFFSET, read_device_offset},
};

struct rs_kineto_header rs_kineto_blank_header(void)
{
    return (struct rs_kineto_header){.rank = RS_UNKNOWN, .world_size = RS_UNKNOWN, .device_offset = RS_UNKNOWN};
}

void rs_kineto_read_header(struct rs_json *json, struct rs_json_text key, struct rs_kineto_header *header)
{
    for (size_t i = 0; i < RS_COUNT_OF(members); i++) {
        if (strlen(members[i].key) == key.length && memcmp(members[i].key, key.data, key.length) == 0) {
            members[i].read(json, header);
            return;
        }
    }
}

static bool at_key(const char *text, const char *key)
{
    size_t length = strlen(key);
    return strncmp(text + 1, key, length) == 0 && text[length + 1] == '"' &&
           *rs_json_after_space(text + length + 2) == ':';
}

bool rs_kineto_at_top_key(const char *text)
{
    if (*text != '"') {
        return false;
    }
    for (size_t i = 0; i < RS_COUNT_OF(members); i++) {
        if (at_key(text, members[i].key)) {
            return true;
        }
    }
    return at_key(text, RS_KINETO_EVENTS);
}

void rs_kineto_free_header(struct rs_kineto_header *header)
{
    RS_VEC_FOR (group, &header->groups) {
        RS_VEC_FREE(&group->members.ranks);
    }
    RS_VEC_FREE(&header->groups);
}
