/* A list for each kind of record that format/kinds.h declares, and what is done alike to all of them. */
#pragma once

#include "base/vec.h"
#include "format/kinds.h"

/* The lists by kind, for code that treats them alike. Zeroed ones are empty. Their texts are interned. */
struct __attribute__((may_alias)) rs_records {
    struct __attribute__((may_alias)) rs_record_list {
        char *items;
        size_t count;
        size_t capacity;
    } lists[RS_KIND_COUNT];
};

/* Gives a struct the lists both by name, such as `gaps`, and as `records`. */
#define RS_DECLARE_LIST(record, list, block, owner) \
    RS_VEC(struct rs_##record) list; /* NOLINT(bugprone-macro-parentheses) */
#define RS_RECORD_LISTS               \
    union {                           \
        struct {                      \
            RS_KINDS(RS_DECLARE_LIST) \
        };                            \
        struct rs_records records;    \
    }

static inline size_t rs_records_count(const struct rs_records *records, const struct rs_kind *kind)
{
    return records->lists[kind->id].count;
}

static inline void *rs_records_at(const struct rs_records *records, const struct rs_kind *kind, size_t index)
{
    return records->lists[kind->id].items + index * kind->size;
}

bool rs_records_are_empty(const struct rs_records *records);
/* Appends a copy, and interns its texts. */
void rs_records_add(struct rs_records *records, const struct rs_kind *kind, const void *record);
void rs_records_append(struct rs_records *records, const struct rs_records *more);
/* Appends all of `more`, and frees it. */
void rs_records_take(struct rs_records *records, struct rs_records *more);
/* Keeps what overlaps a time, of which either end may be RS_NO_TIME. A record with no end goes on for ever. */
void rs_records_keep_between(struct rs_records *records, int64_t since_ns, int64_t until_ns);
/* Keeps at most the last so many of a kind, and gives whether there were more. */
bool rs_records_keep_last(struct rs_records *records, const struct rs_kind *kind, size_t most);
/* Drops each record that has no end, if a record of its kind with the same start has one or follows it. */
void rs_records_drop_superseded(struct rs_records *records);
void rs_records_free(struct rs_records *records);
