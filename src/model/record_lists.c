#include "model/record_lists.h"

#include "base/intern.h"
#include "base/map.h"

typedef bool record_test(const struct rs_kind *kind, const void *record, void *context);

bool rs_records_are_empty(const struct rs_records *records)
{
    RS_FOR_KINDS (kind) {
        if (rs_records_count(records, kind) > 0) {
            return false;
        }
    }
    return true;
}

static void *append(struct rs_records *records, const struct rs_kind *kind, const void *first, size_t count)
{
    struct rs_record_list *list = &records->lists[kind->id];
    list->items = rs_vec_reserve(list->items, &list->capacity, list->count + count, kind->size);
    list->count += count;
    return memcpy(rs_records_at(records, kind, list->count - count), first, count * kind->size);
}

void rs_records_add(struct rs_records *records, const struct rs_kind *kind, const void *record)
{
    void *copy = append(records, kind, record, 1);
    RS_FOR_FIELDS (field, kind) {
        if (rs_field_is_text(field)) {
            rs_field_set_text(field, copy, rs_intern(rs_field_text(field, copy)));
        }
    }
}

void rs_records_append(struct rs_records *records, const struct rs_records *more)
{
    RS_FOR_KINDS (kind) {
        if (rs_records_count(more, kind) > 0) {
            append(records, kind, rs_records_at(more, kind, 0), rs_records_count(more, kind));
        }
    }
}

void rs_records_take(struct rs_records *records, struct rs_records *more)
{
    rs_records_append(records, more);
    rs_records_free(more);
}

static void filter(struct rs_records *records, const struct rs_kind *kind, record_test *keep, void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < rs_records_count(records, kind); i++) {
        const void *record = rs_records_at(records, kind, i);
        if (keep(kind, record, context)) {
            memmove(rs_records_at(records, kind, kept++), record, kind->size);
        }
    }
    records->lists[kind->id].count = kept;
}

struct limits {
    int64_t since_ns;
    int64_t until_ns;
};

static bool overlaps(const struct rs_kind *kind, const void *record, void *context)
{
    const struct limits *limits = context;
    int64_t end_ns = rs_record_end(kind, record);
    return (end_ns == RS_NO_TIME || end_ns >= limits->since_ns) &&
           (limits->until_ns == RS_NO_TIME || rs_record_time(kind, record) <= limits->until_ns);
}

void rs_records_keep_between(struct rs_records *records, int64_t since_ns, int64_t until_ns)
{
    RS_FOR_KINDS (kind) {
        filter(records, kind, overlaps, &(struct limits){since_ns, until_ns});
    }
}

bool rs_records_keep_last(struct rs_records *records, const struct rs_kind *kind, size_t most)
{
    struct rs_record_list *list = &records->lists[kind->id];
    if (list->count <= most) {
        return false;
    }
    char *kept =
        memcpy(rs_realloc(NULL, most, kind->size), rs_records_at(records, kind, list->count - most), most * kind->size);
    free(list->items);
    *list = (struct rs_record_list){kept, most, most};
    return true;
}

static bool is_open(const struct rs_kind *kind, const void *record)
{
    return rs_record_time(kind, record) != RS_NO_TIME && rs_record_end(kind, record) == RS_NO_TIME;
}

static struct rs_key start_of(const struct rs_kind *kind, const void *record)
{
    return (struct rs_key){.low = rs_record_time(kind, record)};
}

/* Counts down the records that share an open one's start, so that it stands only if it is the last of them. */
static bool stands(const struct rs_kind *kind, const void *record, void *sharers)
{
    return !is_open(kind, record) || --*rs_map_find(sharers, start_of(kind, record)) == 0;
}

static void drop_superseded(struct rs_records *records, const struct rs_kind *kind)
{
    struct rs_map sharers = {0};
    size_t count = rs_records_count(records, kind);
    for (size_t i = 0; i < count; i++) {
        const void *record = rs_records_at(records, kind, i);
        if (is_open(kind, record)) {
            rs_map_put(&sharers, start_of(kind, record), 0);
        }
    }
    if (sharers.count > 0) {
        for (size_t i = 0; i < count; i++) {
            int64_t *sharing = rs_map_find(&sharers, start_of(kind, rs_records_at(records, kind, i)));
            if (sharing != NULL) {
                ++*sharing;
            }
        }
        filter(records, kind, stands, &sharers);
    }
    rs_map_free(&sharers);
}

void rs_records_drop_superseded(struct rs_records *records)
{
    RS_FOR_KINDS (kind) {
        drop_superseded(records, kind);
    }
}

void rs_records_free(struct rs_records *records)
{
    RS_FOR_KINDS (kind) {
        RS_VEC_FREE(&records->lists[kind->id]);
    }
}
