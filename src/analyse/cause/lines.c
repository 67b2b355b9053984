#include "analyse/cause/lines.h"

#include "analyse/cause/thresholds.h"
#include "analyse/stack.h"
#include "base/intern.h"

#include <inttypes.h>

struct line {
    struct rs_counts counts;
    const char *stack; /* from the line outwards, as it was most often in excess */
    double stack_excess;
    size_t last_row; /* plus 1, so that a recursive call counts once */
};

typedef RS_VEC(struct line) lines;

enum reach {
    OWN_SAMPLES,
    WITH_CALLEES
};

static void add_row(lines *all, struct rs_map *places, const struct rs_sample_tally *tally, size_t index,
                    enum reach reach)
{
    const struct rs_tally_row *row = &tally->rows.items[index];
    double excess = rs_tally_excess(tally, row->counts);
    const char *rest = rs_stack_from_user_code(row->stack);
    struct rs_stack_frame frame;
    for (const char *from = rest; rs_stack_pop(&rest, &frame); from = rest) {
        size_t place = (size_t)*rs_map_put(places, (struct rs_key){.low = (uintptr_t)frame.text}, (int64_t)all->count);
        struct line *line = place < all->count ? &all->items[place] : RS_VEC_PUSH(all, (struct line){0});
        if (line->last_row != index + 1) {
            rs_counts_add(&line->counts, row->counts);
            line->last_row = index + 1;
        }
        if (row->counts.own > 0 && (line->stack == NULL || excess > line->stack_excess)) {
            line->stack = from;
            line->stack_excess = excess;
        }
        rest = reach == WITH_CALLEES && *rest != '\0' ? rs_stack_from_user_code(rest) : NULL;
    }
}

static lines list_lines(const struct rs_sample_tally *tally, enum rs_doing doing, enum reach reach)
{
    lines all = {0};
    struct rs_map places = {0};
    for (size_t i = 0; i < tally->rows.count; i++) {
        if (tally->rows.items[i].doing == doing) {
            add_row(&all, &places, tally, i, reach);
        }
    }
    rs_map_free(&places);
    return all;
}

const char *rs_likeliest_line(const struct rs_sample_tally *tally, enum rs_doing doing)
{
    lines all = list_lines(tally, doing, OWN_SAMPLES);
    const char *stack = NULL;
    double most = 0;
    RS_VEC_FOR (line, &all) {
        double weight = tally->totals.peers > 0 ? rs_tally_sigmas(tally, line->counts) : line->counts.own;
        stack = weight > most ? line->stack : stack;
        most = RS_MAX(most, weight);
    }
    RS_VEC_FREE(&all);
    return rs_intern(stack);
}

/* Of lines that differ alike, as a call and its only caller do, the first listed is the innermost. */
static const char *line_that_differs(const struct rs_sample_tally *tally, const lines *all, double lost,
                                     double least_ratio)
{
    const char *stack = NULL;
    double most = RS_DIFFERENT_SIGMAS;
    RS_VEC_FOR (line, all) {
        double excess = rs_tally_excess(tally, line->counts);
        double sigmas = rs_tally_sigmas(tally, line->counts);
        if (sigmas > most && excess >= RS_MAX(RS_EXPLAINED_SHARE * lost, RS_LEAST_SAMPLES) &&
            line->counts.own >= least_ratio * (line->counts.own - excess)) {
            stack = line->stack;
            most = sigmas;
        }
    }
    return stack;
}

static const char *line_without_rival(const struct rs_sample_tally *tally, const lines *all, double lost,
                                      double samples)
{
    const char *stack = NULL;
    RS_VEC_FOR (line, all) {
        if (line->counts.own >= RS_DOMINANT_SHARE * samples) {
            stack = line->stack;
        } else if (rs_tally_excess(tally, line->counts) >= RS_RIVAL_LINE_SHARE * lost) {
            return NULL;
        }
    }
    return stack;
}

const char *rs_differing_line(const struct rs_sample_tally *tally, enum rs_doing doing, double lost)
{
    const char *stack = NULL;
    for (enum reach reach = OWN_SAMPLES; stack == NULL && reach <= WITH_CALLEES; reach++) {
        lines all = list_lines(tally, doing, reach);
        stack = line_that_differs(tally, &all, lost, reach == OWN_SAMPLES ? 1 : RS_OWN_CODE_RATIO);
        RS_VEC_FREE(&all);
    }
    return rs_intern(stack);
}

const char *rs_proven_line(const struct rs_sample_tally *tally, enum rs_doing doing, double lost)
{
    const char *stack = rs_differing_line(tally, doing, lost);
    if (stack == NULL) {
        lines all = list_lines(tally, doing, OWN_SAMPLES);
        stack = rs_intern(line_without_rival(tally, &all, lost, tally->by_doing[doing].own));
        RS_VEC_FREE(&all);
    }
    return stack;
}

const char *rs_show_line(const char *stack)
{
    struct rs_stack_frame frame;
    if (!rs_stack_pop(&stack, &frame) || frame.file == NULL) {
        return "";
    }
    const char *slash = strrchr(frame.file, '/');
    return rs_intern_format(", at %s:%" PRId64 " in %s", slash != NULL ? slash + 1 : frame.file, frame.line,
                            frame.function);
}
