/* `why --explain`: where the time went, and why each of the most awaited ranks was or was not named. */
#include "base/units.h"
#include "write/verdict.h"

#include <math.h>

#define MAX_RANKS_SHOWN 10

#define TEXT_OF_STANDING(symbol, text) text,
static const char *const standings[] = {RS_STANDINGS(TEXT_OF_STANDING)};

static struct rs_shown show_ns(double ns)
{
    return rs_show_duration((int64_t)fmin(ns, (double)RS_MAX_TIME));
}

static void put_budget(struct rs_out *out, const struct rs_budget *budget)
{
    const struct {
        const char *name;
        int64_t ns;
        const char *meaning;
    } parts[] = {
        {"work", budget->work_ns, "outside operations, or with operations running behind it"},
        {"transfer", budget->transfer_ns, "blocked, after the last member had arrived"},
        {"waiting", budget->waiting_ns, "blocked, until the last member arrived"},
        {"unknown", rs_budget_unknown(budget), "set-up, gaps, and operations without times or a match"},
    };
    rs_printf(out, "\nThe time of all ranks, %s:\n", rs_show_duration(budget->total_ns).text);
    for (size_t i = 0; i < RS_COUNT_OF(parts); i++) {
        rs_printf(out, "  %-9s %9s %5.1f%%  %s\n", parts[i].name, rs_show_duration(parts[i].ns).text,
                  RS_PERCENT * (double)parts[i].ns / fmax((double)budget->total_ns, 1), parts[i].meaning);
    }
}

static void put_steps(struct rs_out *out, const struct rs_slow_result *pace)
{
    rs_printf(out, "\nJudged over %s", rs_show_duration(pace->judged_ns).text);
    if (pace->steps.median_ns > 0) {
        rs_printf(out, ", in %s %s steps of about %s", rs_show_count(pace->steps.count).text,
                  pace->steps.are_marked ? "marked" : "inferred", rs_show_duration(pace->steps.median_ns).text);
    }
    if (pace->warm_up_ns > 0) {
        rs_printf(out, ", after %s of warm-up", rs_show_duration(pace->warm_up_ns).text);
    }
    rs_put(out, ".\n");
}

static void put_awaited(struct rs_out *out, const struct rs_slow_result *pace)
{
    if (pace->awaited.count == 0) {
        rs_put(out, "No rank kept the others waiting for long enough to matter.\n");
        return;
    }
    rs_printf(out, "The most awaited ranks (naming one takes %.1f sigmas):\n", pace->needed_sigmas);
    rs_printf(out, "  %6s %9s %7s %9s\n", "rank", "charged", "sigmas", "costs");
    for (size_t i = 0; i < RS_MIN(pace->awaited.count, MAX_RANKS_SHOWN); i++) {
        const struct rs_awaited_rank *awaited = &pace->awaited.items[i];
        rs_printf(out, "  %6d %9s %7.3g %9s  %s\n", awaited->rank, show_ns(awaited->charge_ns).text, awaited->sigmas,
                  isnan(awaited->lost_ns) ? "-" : show_ns(awaited->lost_ns).text, standings[awaited->standing]);
    }
    if (pace->awaited.count > MAX_RANKS_SHOWN) {
        rs_printf(out, "  and %s more\n", rs_show_count((int64_t)pace->awaited.count - MAX_RANKS_SHOWN).text);
    }
}

void rs_put_verdict_explanation(struct rs_out *out, const struct rs_diagnosis *diagnosis)
{
    const struct rs_slow_result *pace = &diagnosis->pace;
    if (rs_budget_unknown(&pace->budget) == pace->budget.total_ns) {
        rs_put(out, "\nThere is no account of the time, since no operation has times and a match on other ranks.\n");
        return;
    }
    if (diagnosis->verdict > RS_VERDICT_SLOW) {
        rs_put(out, "\nWhat follows is about the job's speed before it stopped.\n");
    }
    put_budget(out, &pace->budget);
    put_steps(out, pace);
    put_awaited(out, pace);
}
