#include "format/kinds.h"

const char *const rs_gap_cause_names[RS_GAP_CAUSES + 1] = {"unstated", "overload", "off",     "write_failed",
                                                           "damage",   "rotated",  "listener"};
const char *const rs_compute_kind_names[RS_COMPUTE_KINDS + 1] = {"kernel", "copy", "communication", "operator"};
const char *const rs_activity_kind_names[RS_ACTIVITY_KINDS + 1] = {"annotation",         "phase", "data_loading",
                                                                   "garbage_collection", "setup", "failed_setup"};
const char *const rs_process_role_names[RS_PROCESS_ROLES + 1] = {"worker", "command"};
const char *const rs_sample_reason_names[RS_SAMPLE_REASONS + 1] = {"periodic", "dump"};
const char *const rs_thread_role_names[RS_THREAD_ROLES + 1] = {"main", "other", "child"};
const char *const rs_thread_state_names[RS_THREAD_STATES + 1] = {"unstated", "running", "sleeping", "uninterruptible",
                                                                 "stopped"};
const char *const rs_gil_state_names[RS_GIL_STATES + 1] = {"unstated", "free", "held", "elsewhere"};

#define NAME_LOG_EVENT(symbol, name, role) name,
const char *const rs_log_event_names[RS_LOG_EVENT_COUNT + 1] = {RS_LOG_EVENTS(NAME_LOG_EVENT)};

#define DESCRIBE_FIELD(record, member, type, words) \
    {#member, RS_TYPE_##type, offsetof(struct rs_##record, member), words},
#define DESCRIBE_FIELDS(record, list, block, owner) \
    static const struct rs_kind_field record##_fields[] = {RS_FIELDS_OF_##record(DESCRIBE_FIELD, record)};
#define DESCRIBE_KIND(record, list, block, owner)                           \
    {RS_KIND_##record, #record,         sizeof(struct rs_##record),  block, \
     RS_OF_##owner,    record##_fields, RS_COUNT_OF(record##_fields)},

RS_KINDS(DESCRIBE_FIELDS)

const struct rs_kind rs_kinds[RS_KIND_COUNT] = {RS_KINDS(DESCRIBE_KIND)};

union rs_any_record rs_blank_record(const struct rs_kind *kind)
{
    union rs_any_record record = {0};
    RS_FOR_FIELDS (field, kind) {
        if (rs_field_is_text(field)) {
            rs_field_set_text(field, &record, NULL);
        } else {
            rs_field_set_number(field, &record, rs_field_unknown(field));
        }
    }
    return record;
}

const struct rs_kind *rs_kind_of_block(uint8_t block_type)
{
    RS_FOR_KINDS (kind) {
        if (kind->block_type == block_type) {
            return kind;
        }
    }
    return NULL;
}

int64_t rs_field_number(const struct rs_kind_field *field, const void *record)
{
    const char *at = (const char *)record + field->offset;
    return field->type == RS_TYPE_WORD ? *(const uint8_t *)at : *(const int64_t *)at;
}

static uint8_t word_or_unknown(const char *const *words, int64_t value)
{
    for (uint8_t word = 0; words[word] != NULL; word++) {
        if (word == value) {
            return word;
        }
    }
    return 0;
}

void rs_field_set_number(const struct rs_kind_field *field, void *record, int64_t value)
{
    char *at = (char *)record + field->offset;
    if (field->type == RS_TYPE_WORD) {
        *(uint8_t *)at = word_or_unknown(field->words, value);
    } else {
        *(int64_t *)at = value;
    }
}

const char *rs_field_text(const struct rs_kind_field *field, const void *record)
{
    return *(const char *const *)((const char *)record + field->offset);
}

void rs_field_set_text(const struct rs_kind_field *field, void *record, const char *text)
{
    *(const char **)((char *)record + field->offset) = text;
}

int64_t rs_record_time(const struct rs_kind *kind, const void *record)
{
    return rs_field_number(&kind->fields[0], record);
}

int64_t rs_record_end(const struct rs_kind *kind, const void *record)
{
    return rs_field_number(&kind->fields[kind->fields[1].type == RS_TYPE_TIME], record);
}
