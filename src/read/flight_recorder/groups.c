#include "read/flight_recorder/groups.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "read/pytorch.h"

#include <inttypes.h>

#define DIGITS "0123456789"
#define DECIMAL 10
/* The pieces of a split group can share a name, so until all dumps are read an id is NAME@FIRST_MEMBER. */
#define QUALIFIER '@'

static struct rs_key key_of(const char *interned)
{
    return (struct rs_key){.low = (uintptr_t)interned};
}

static struct rs_dump_group *group_named(struct rs_dump_groups *groups, const char *name, const char *description)
{
    name = rs_intern(name);
    size_t place = *rs_map_put(&groups->places, key_of(name), (int64_t)groups->all.count);
    if (place == groups->all.count) {
        RS_VEC_PUSH(&groups->all,
                    (struct rs_dump_group){.name = name, .local_id = RS_UNKNOWN, .last_op_id = RS_UNKNOWN});
    }
    struct rs_dump_group *group = &groups->all.items[place];
    if (group->description == NULL && description != NULL && *description != '\0' &&
        strcmp(description, "undefined") != 0) {
        group->description = rs_intern(description);
    }
    return group;
}

/* A list in a string, or in older dumps a list. */
static void read_members(struct rs_dump_group *group, struct rs_datum ranks, int64_t *filled_ranks)
{
    const char *text = rs_datum_text(ranks);
    struct rs_torch_ranks list = rs_torch_parse_ranks(text != NULL ? text : "");
    bool is_whole = !list.truncated || rs_torch_complete_ranks(&list, RS_UNKNOWN, filled_ranks);
    for (size_t i = 0; i < RS_MIN(rs_datum_count(ranks), RS_MAX_RANKS); i++) {
        int32_t rank = (int32_t)rs_datum_number(rs_datum_item(ranks, i), RS_MAX_RANKS - 1);
        is_whole &= rank != RS_UNKNOWN;
        RS_VEC_PUSH(&list.ranks, rank);
    }
    group->ranks.count = 0;
    RS_VEC_APPEND(&group->ranks, list.ranks.items, is_whole ? list.ranks.count : 0);
    bool lists_some = rs_datum_count(ranks) > 0 || (text != NULL && strpbrk(text, DIGITS) != NULL);
    group->has_bad_list = lists_some && group->ranks.count == 0 && !list.truncated;
    RS_VEC_FREE(&list.ranks);
}

static const char *name_of_group(struct rs_datum entry)
{
    struct rs_datum pair = rs_datum_get(entry, "process_group");
    const char *name = rs_datum_is(pair, RS_VALUE_TEXT) ? rs_datum_text(pair) : rs_datum_text(rs_datum_item(pair, 0));
    return name != NULL ? name : rs_intern_format("%" PRId64, rs_datum_number(rs_datum_get(entry, "pg_id"), INT32_MAX));
}

static bool uses_only_default_group(struct rs_datum dump)
{
    struct rs_datum entries = rs_datum_get(dump, "entries");
    for (size_t i = 0; i < rs_datum_count(entries); i++) {
        if (strcmp(name_of_group(rs_datum_item(entries, i)), "0") != 0) {
            return false;
        }
    }
    return rs_datum_count(rs_datum_get(dump, "pg_status")) == 1;
}

void rs_dump_groups_read(struct rs_dump_groups *groups, struct rs_datum dump)
{
    struct rs_datum configs = rs_datum_get(dump, "pg_config");
    for (size_t i = 0; i < rs_datum_count(configs); i++) {
        struct rs_datum config = rs_datum_item(configs, i);
        const char *name = rs_datum_key(configs, i);
        /* gloo writes all of its groups over one another, under no name. */
        if (name != NULL && *name == '\0') {
            name = uses_only_default_group(dump) ? "0" : NULL;
        }
        if (name != NULL) {
            struct rs_datum ranks = rs_datum_is(config, RS_VALUE_DICT) ? rs_datum_get(config, "ranks") : config;
            read_members(group_named(groups, name, rs_datum_text(rs_datum_get(config, "desc"))), ranks,
                         &groups->filled_ranks);
        }
    }
    groups->configured = groups->all.count;
}

void rs_dump_groups_free(struct rs_dump_groups *groups)
{
    RS_VEC_FOR (group, &groups->all) {
        RS_VEC_FREE(&group->ranks);
    }
    RS_VEC_FREE(&groups->all);
    rs_map_free(&groups->places);
}

struct rs_dump_group *rs_dump_group_of(struct rs_dump_groups *groups, struct rs_datum entry)
{
    const char *description = rs_datum_text(rs_datum_item(rs_datum_get(entry, "process_group"), 1));
    struct rs_dump_group *group = group_named(groups, name_of_group(entry), description);
    group->local_id = rs_datum_number(rs_datum_get(entry, "pg_id"), INT32_MAX);
    return group;
}

static int32_t number_at(const char *digits)
{
    long long number = strtoll(digits, NULL, DECIMAL);
    return number < RS_MAX_RANKS ? (int32_t)number : RS_UNKNOWN;
}

/* PyTorch ends the name with the rank. People then add extensions, or move the rank to a folder's name. */
static int32_t rank_in_path(const char *path)
{
    const char *name = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
    const char *last = NULL;
    for (const char *at = strpbrk(name, DIGITS); at != NULL; at = strpbrk(at + strspn(at, DIGITS), DIGITS)) {
        last = at - name >= (ptrdiff_t)strlen(".bz") && rs_starts_with(at - strlen(".bz"), ".bz2") ? last : at;
    }
    int32_t rank = rs_torch_rank_in_name(name);
    if (rank != RS_UNKNOWN) {
        return rank;
    }
    return last != NULL ? number_at(last) : rs_torch_rank_in_name(path);
}

static int32_t rank_in(const struct rs_dump_group *group, int32_t rank)
{
    return rs_torch_place_of(group->ranks.items, group->ranks.count, rank);
}

/* A dump lists only groups that its rank is in. */
static int32_t only_common_member(const struct rs_dump_groups *groups)
{
    struct rs_map lists = {0};
    int64_t listed = 0;
    int32_t common = RS_UNKNOWN;
    int candidates = 0;
    RS_VEC_FOR (group, &groups->all) {
        listed += group->ranks.count > 0;
        candidates = group->ranks.count > 0 ? 0 : candidates;
        RS_VEC_FOR (rank, &group->ranks) {
            if (++*rs_map_put(&lists, (struct rs_key){.low = (uint64_t)*rank}, 0) == listed) {
                common = *rank;
                candidates++;
            }
        }
    }
    rs_map_free(&lists);
    return candidates == 1 ? common : RS_UNKNOWN;
}

static void identify(const struct rs_dump_groups *groups, const char *path, struct rs_identity *who)
{
    int32_t named = rank_in_path(path);
    bool fits = named != RS_UNKNOWN;
    RS_VEC_FOR (group, &groups->all) {
        fits &= group->ranks.count == 0 || rank_in(group, named) != RS_UNKNOWN;
        if (strcmp(group->name, "0") == 0 && group->ranks.count > 0) {
            who->world_size = (int32_t)group->ranks.count;
        }
    }
    who->rank = fits ? named : only_common_member(groups);
    who->rank_source = who->rank != RS_UNKNOWN ? RS_RANK_STATED : RS_RANK_GUESSED;
}

void rs_dump_groups_join(struct rs_dump_groups *groups, struct rs_document *document, struct rs_rank *rank)
{
    identify(groups, document->path, &rank->who);
    RS_VEC_FOR (group, &groups->all) {
        bool is_world = strcmp(group->name, "0") == 0;
        struct rs_membership membership = {group->name, group->description, is_world ? rank->who.rank : RS_UNKNOWN,
                                           RS_UNKNOWN};
        if (group->ranks.count > 0) {
            membership.rank = rank_in(group, rank->who.rank);
            membership.size = (int32_t)group->ranks.count;
        }
        if (group->ranks.count > 0 && !is_world) {
            membership.id = rs_intern_format("%s%c%d", group->name, QUALIFIER, group->ranks.items[0]);
            rs_job_add_roster(document->job, membership.id, group->ranks.items, group->ranks.count);
        }
        group->joined = rs_rank_join(rank, &membership);
    }
}

struct numbered {
    int64_t number;
    size_t place;
};

typedef RS_VEC(struct numbered) numbered_list;

static int by_number(const void *a, const void *b)
{
    return RS_COMPARE(((const struct numbered *)a)->number, ((const struct numbered *)b)->number);
}

static bool add_numbered(numbered_list *list, const char *text)
{
    struct numbered item = {.place = list->count};
    return text != NULL && rs_parse_int(text, &item.number) && RS_VEC_PUSH(list, item) != NULL;
}

/* Only entries tie a name to a key of pg_status. But both are given out in the order in which groups are made. */
static void infer_local_ids(struct rs_dump_groups *groups, struct rs_datum statuses)
{
    numbered_list names = {0};
    numbered_list ids = {0};
    bool pairs_up = groups->configured == rs_datum_count(statuses);
    for (size_t i = 0; pairs_up && i < groups->configured; i++) {
        pairs_up = add_numbered(&names, groups->all.items[i].name) && add_numbered(&ids, rs_datum_key(statuses, i));
    }
    RS_VEC_SORT(&names, by_number);
    RS_VEC_SORT(&ids, by_number);
    for (size_t i = 0; pairs_up && i < names.count; i++) {
        int64_t known = groups->all.items[names.items[i].place].local_id;
        pairs_up = known == RS_UNKNOWN || known == ids.items[i].number;
    }
    for (size_t i = 0; pairs_up && i < names.count; i++) {
        groups->all.items[names.items[i].place].local_id = ids.items[i].number;
    }
    RS_VEC_FREE(&names);
    RS_VEC_FREE(&ids);
}

/* In a group with sends or receives, the count may be of those instead. */
void rs_dump_groups_take_status(struct rs_dump_groups *groups, struct rs_datum dump, struct rs_rank *rank)
{
    struct rs_datum statuses = rs_datum_get(dump, "pg_status");
    struct rs_map indexes = {0};
    infer_local_ids(groups, statuses);
    for (size_t i = 0; i < rs_datum_count(statuses); i++) {
        int64_t id;
        if (rs_datum_key(statuses, i) != NULL && rs_parse_int(rs_datum_key(statuses, i), &id)) {
            rs_map_put(&indexes, (struct rs_key){.low = (uint64_t)id}, (int64_t)i);
        }
    }
    RS_VEC_FOR (group, &groups->all) {
        const int64_t *index = rs_map_find(&indexes, (struct rs_key){.low = (uint64_t)group->local_id});
        if (index == NULL || group->local_id == RS_UNKNOWN) {
            continue;
        }
        struct rs_datum status = rs_datum_item(statuses, *index);
        int64_t enqueued = rs_datum_number(rs_datum_get(status, "last_enqueued_collective"), RS_MAX_TIME);
        group->counts_op_ids = enqueued != RS_UNKNOWN && enqueued == group->last_op_id;
        if (!group->has_transfers) {
            rank->comms.items[group->joined].finished_seq =
                rs_datum_number(rs_datum_get(status, "last_completed_collective"), RS_MAX_TIME);
        }
    }
    rs_map_free(&indexes);
}

static const char *unqualified(const char *id)
{
    const char *qualifier = id == NULL ? NULL : strrchr(id, QUALIFIER);
    return qualifier == NULL ? id : rs_intern_bytes(id, qualifier - id);
}

void rs_settle_group_ids(struct rs_job *job)
{
    struct rs_map pieces = {0};
    struct rs_map renamed = {0};
    size_t count = job->rosters.count;
    for (size_t i = 0; i < count; i++) {
        ++*rs_map_put(&pieces, key_of(unqualified(job->rosters.items[i].id)), 0);
    }
    for (size_t i = 0; i < count; i++) {
        struct rs_roster roster = job->rosters.items[i];
        const char *name = unqualified(roster.id);
        if (*rs_map_find(&pieces, key_of(name)) == 1) {
            rs_map_put(&renamed, key_of(roster.id), (intptr_t)name);
            rs_job_add_roster(job, name, roster.ranks.items, roster.ranks.count);
        }
    }
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (joined, &(*rank)->comms) {
            const int64_t *name = rs_map_find(&renamed, key_of(joined->membership.id));
            joined->membership.id = name != NULL ? (const char *)(intptr_t)*name : joined->membership.id;
        }
    }
    rs_map_free(&pieces);
    rs_map_free(&renamed);
}
