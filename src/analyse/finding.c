#include "analyse/finding.h"

#include "base/intern.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>

#define MAX_RANGES_SHOWN 6

#define DESCRIBE_VERDICT(symbol, name, status) {name, status},
static const struct {
    const char *name;
    int exit_status;
} verdicts[] = {RS_VERDICTS(DESCRIBE_VERDICT)};

#define DESCRIBE_KIND(symbol, name, verdict, action) {name, RS_VERDICT_##verdict, RS_NEXT_##action},
static const struct {
    const char *name;
    enum rs_verdict verdict;
    enum rs_next_action action;
} kinds[] = {RS_FINDING_KINDS(DESCRIBE_KIND)};

struct rs_finding *rs_findings_add(rs_findings *findings, enum rs_finding_kind kind)
{
    return RS_VEC_PUSH(findings, (struct rs_finding){.kind = kind, .lost_ns = RS_UNKNOWN, .onset_ns = RS_NO_TIME});
}

void rs_finding_free(struct rs_finding *finding)
{
    RS_VEC_FREE(&finding->ranks);
    RS_VEC_FREE(&finding->reasons);
    RS_VEC_FREE(&finding->facts);
    RS_VEC_FREE(&finding->chain);
    RS_VEC_FREE(&finding->quotes);
    RS_VEC_FREE(&finding->places);
    RS_VEC_FREE(&finding->hosts);
    RS_VEC_FREE(&finding->samples);
}

void rs_findings_free(rs_findings *findings)
{
    RS_VEC_FOR (finding, findings) {
        rs_finding_free(finding);
    }
    RS_VEC_FREE(findings);
}

void rs_rank_set_add(rs_rank_set *set, int32_t rank)
{
    size_t at = set->count;
    for (size_t low = 0; low < at;) {
        size_t middle = low + (at - low) / 2;
        if (set->items[middle] > rank) {
            at = middle;
        } else {
            low = middle + 1;
        }
    }
    if (at > 0 && set->items[at - 1] == rank) {
        return;
    }
    RS_VEC_RESERVE(set, 1);
    int32_t *place = &set->items[at];
    memmove(place + 1, place, (set->count++ - at) * sizeof *place);
    *place = rank;
}

void rs_rank_set_sort(rs_rank_set *set)
{
    RS_VEC_SORT(set, rs_ascending_int32);
    size_t kept = 0;
    RS_VEC_FOR (rank, set) {
        if (kept == 0 || set->items[kept - 1] != *rank) {
            set->items[kept++] = *rank;
        }
    }
    set->count = kept;
}

bool rs_rank_set_has(const rs_rank_set *set, int32_t rank)
{
    return set->count > 0 && bsearch(&rank, set->items, set->count, sizeof rank, rs_ascending_int32) != NULL;
}

void rs_finding_add_rank(struct rs_finding *finding, int32_t rank)
{
    rs_rank_set_add(&finding->ranks, rank);
}

void rs_finding_add_reason(struct rs_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason = rs_vformat(format, arguments);
    va_end(arguments);
    bool has_stop = *reason != '\0' && reason[strlen(reason) - 1] == '.';
    reason[0] = (char)toupper((unsigned char)reason[0]);
    RS_VEC_PUSH(&finding->reasons, rs_intern_format("%s%s", reason, has_stop ? "" : "."));
    free(reason);
}

void rs_finding_add_int(struct rs_finding *finding, const char *key, int64_t value)
{
    RS_VEC_PUSH(&finding->facts, (struct rs_fact){.key = key, .type = RS_FACT_INT, .integer = value});
}

void rs_finding_add_decimal(struct rs_finding *finding, const char *key, double value)
{
    RS_VEC_PUSH(&finding->facts, (struct rs_fact){.key = key, .type = RS_FACT_DECIMAL, .decimal = value});
}

void rs_finding_add_text(struct rs_finding *finding, const char *key, const char *value)
{
    RS_VEC_PUSH(&finding->facts, (struct rs_fact){.key = key, .type = RS_FACT_TEXT, .text = rs_intern(value)});
}

const struct rs_fact *rs_finding_fact(const struct rs_finding *finding, const char *key)
{
    RS_VEC_FOR (fact, &finding->facts) {
        if (strcmp(fact->key, key) == 0) {
            return fact;
        }
    }
    return NULL;
}

void rs_finding_locate(struct rs_finding *finding, const struct rs_job *job)
{
    struct rs_map seen = {0};
    finding->places.count = 0;
    finding->hosts.count = 0;
    RS_VEC_FOR (rank, &finding->ranks) {
        int32_t slot = rs_job_slot(job, *rank);
        struct rs_identity who = slot == RS_UNKNOWN ? rs_blank_identity() : job->ranks.items[slot]->who;
        who.rank = *rank;
        RS_VEC_PUSH(&finding->places, who);
        if (who.host != NULL && (*rs_map_put(&seen, (struct rs_key){.low = (uintptr_t)who.host}, 0))++ == 0) {
            RS_VEC_PUSH(&finding->hosts, who.host);
        }
    }
    if (finding->hosts.count == 0 && finding->host != NULL) {
        RS_VEC_PUSH(&finding->hosts, finding->host);
    }
    rs_map_free(&seen);
}

enum rs_next_action rs_finding_action(const struct rs_finding *finding)
{
    enum rs_next_action by_cause = rs_cause_action(finding->cause.kind);
    if (by_cause != RS_NEXT_INVESTIGATE) {
        return by_cause;
    }
    return finding->action != RS_NEXT_NONE ? finding->action : kinds[finding->kind].action;
}

bool rs_finding_blames_hosts(const struct rs_finding *finding)
{
    enum rs_next_action action = rs_finding_action(finding);
    bool is_unexplained = finding->cause.kind == RS_CAUSE_UNKNOWN && action == RS_NEXT_INVESTIGATE;
    return action == RS_NEXT_DRAIN || (finding->ranks_are_culprits && is_unexplained && !finding->clears_hosts);
}

const char *rs_finding_kind_name(enum rs_finding_kind kind)
{
    return kinds[kind].name;
}

enum rs_verdict rs_finding_verdict(enum rs_finding_kind kind)
{
    return kinds[kind].verdict;
}

const char *rs_verdict_name(enum rs_verdict verdict)
{
    return verdicts[verdict].name;
}

int rs_verdict_exit_status(enum rs_verdict verdict)
{
    return verdicts[verdict].exit_status;
}

const char *rs_show_ranks(const int32_t *ranks, size_t count)
{
    struct rs_out out = {0};
    rs_printf(&out, "%srank%s", count == 0 ? "no " : "", count > 1 ? "s" : "");
    size_t first = 0;
    for (int shown = 0; first < count && shown < MAX_RANGES_SHOWN; shown++) {
        size_t last = first;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1) {
            last++;
        }
        rs_printf(&out, "%s %d", shown == 0 ? "" : ",", ranks[first]);
        if (last > first) {
            rs_printf(&out, "-%d", ranks[last]);
        }
        first = last + 1;
    }
    if (first < count) {
        rs_printf(&out, " and %s more", rs_show_count((int64_t)(count - first)).text);
    }
    return rs_intern_out(&out);
}

/* PyTorch names its groups "0", "1" and so on, which read badly alone. */
const char *rs_show_comm(const char *label)
{
    return label[strspn(label, "0123456789")] == '\0' ? rs_intern_format("group %s", label) : label;
}

const char *rs_subject(const struct rs_finding *finding)
{
    return rs_intern_format("R%s", rs_show_ranks(finding->ranks.items, finding->ranks.count) + 1);
}
