/* The verdict for people: what to say, in which order, and what to give up first when the screen is full. */
#include "analyse/stack.h"
#include "base/colour.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "write/gpu.h"
#include "write/text_layout.h"
#include "write/verdict.h"

#include <ctype.h>
#include <inttypes.h>

#define MIN_COLUMNS 60
#define DEFAULT_COLUMNS 80
#define MAX_COLUMNS 100
#define HEADLINE_LINES 4
#define PARAGRAPH_LINES 3
#define MAX_PLACES 3
#define MAX_HOSTS 4
#define MAX_LINKS 5
#define MAX_REASONS 5
#define MAX_QUOTES 3
#define MAX_FRAMES 4
#define MAX_OTHER_FINDINGS 3
#define MAX_NOTES 3

/* How readily a section's first row is given up. Each further row goes one step sooner. */
enum {
    ESSENTIAL,
    IMPORTANT,
    USEFUL,
    INCIDENTAL = 5
};

static struct rs_layout_row *add(struct rs_text_layout *layout, const char *label, size_t expendable, const char *text)
{
    return RS_VEC_PUSH(&layout->rows, (struct rs_layout_row){.label = label,
                                                             .text = text,
                                                             .label_colour = RS_CYAN,
                                                             .max_lines = PARAGRAPH_LINES,
                                                             .expendable = (int)expendable});
}

static const char *show_place(const struct rs_identity *who)
{
    struct rs_out out = {0};
    rs_printf(&out, "rank %d", who->rank);
    if (who->host != NULL) {
        rs_printf(&out, " on %s", who->host);
    }
    if (who->device != RS_UNKNOWN) {
        rs_printf(&out, ", GPU %d", who->device);
    }
    const char *address = who->gpu_pci != NULL ? who->gpu_pci : who->gpu_uuid;
    if (address != NULL) {
        rs_printf(&out, " (%s)", address);
    }
    if (who->pid != RS_UNKNOWN) {
        rs_printf(&out, ", pid %d", who->pid);
    }
    return rs_intern_out(&out);
}

static const char *show_chain_link(const struct rs_chain_link *link)
{
    struct rs_out out = {0};
    rs_printf(&out, "rank %d ", link->waiter);
    if (link->waiters > 1) {
        rs_printf(&out, "and %s more wait", rs_show_count(link->waiters - 1).text);
    } else {
        rs_put(&out, "waits");
    }
    if (link->wait_ns != RS_UNKNOWN) {
        rs_printf(&out, " %s", rs_show_duration(link->wait_ns).text);
    }
    if (link->waits_for != RS_UNKNOWN) {
        rs_printf(&out, " for rank %d", link->waits_for);
    }
    rs_printf(&out, " in %s", rs_op_kind_name(link->kind));
    if (link->seq != RS_UNKNOWN) {
        rs_printf(&out, " #%" PRId64, link->seq);
    }
    if (link->comm != NULL) {
        rs_printf(&out, " on %s", rs_show_comm(link->comm));
    }
    return rs_intern_out(&out);
}

static const char *show_coverage(const struct rs_coverage *coverage)
{
    struct rs_out out = {0};
    rs_printf(&out, "%s of %s rank%s, %s operation%s", rs_show_count(coverage->ranks_seen).text,
              rs_show_count(coverage->ranks_expected).text, rs_plural(coverage->ranks_expected),
              rs_show_count(coverage->ops).text, rs_plural(coverage->ops));
    if (coverage->span_ns > 0) {
        rs_printf(&out, " over %s", rs_show_duration(coverage->span_ns).text);
    }
    if (coverage->dropped > 0) {
        rs_printf(&out, ", %s dropped", rs_show_count(coverage->dropped).text);
    }
    return rs_intern_out(&out);
}

static const char *colour_of(enum rs_verdict verdict)
{
    if (verdict == RS_VERDICT_HEALTHY) {
        return RS_BOLD_GREEN;
    }
    return verdict <= RS_VERDICT_SLOW ? RS_BOLD_YELLOW : RS_BOLD_RED;
}

const char *rs_verdict_heading(enum rs_verdict verdict)
{
    struct rs_out capitals = {0};
    for (const char *letter = rs_verdict_name(verdict); *letter != '\0'; letter++) {
        rs_put_char(&capitals, (char)toupper(*letter));
    }
    return rs_intern_out(&capitals);
}

static void add_headline(struct rs_text_layout *layout, const struct rs_diagnosis *diagnosis)
{
    RS_VEC_PUSH(&layout->rows, (struct rs_layout_row){.label = rs_verdict_heading(diagnosis->verdict),
                                                      .text = diagnosis->summary,
                                                      .label_colour = colour_of(diagnosis->verdict),
                                                      .text_colour = RS_BOLD,
                                                      .max_lines = HEADLINE_LINES});
}

static const char *show_ranks_and_hosts(const struct rs_finding *finding)
{
    struct rs_out out = {0};
    rs_put(&out, rs_show_ranks(finding->ranks.items, finding->ranks.count));
    for (size_t i = 0; i < RS_MIN(finding->hosts.count, MAX_HOSTS); i++) {
        rs_printf(&out, "%s %s", i == 0 ? " on" : ",", finding->hosts.items[i]);
    }
    if (finding->hosts.count > MAX_HOSTS) {
        int64_t more = (int64_t)finding->hosts.count - MAX_HOSTS;
        rs_printf(&out, " and %s more host%s", rs_show_count(more).text, rs_plural(more));
    }
    return rs_intern_out(&out);
}

static void add_cause(struct rs_text_layout *layout, const struct rs_finding *finding)
{
    const char *kind = rs_finding_kind_name(finding->kind);
    if (finding->ranks.count == 0 && finding->host != NULL) {
        add(layout, "Cause", ESSENTIAL, rs_intern_format("%s: %s", kind, finding->host))->text_colour = RS_BOLD;
    } else if (!finding->ranks_are_culprits || finding->ranks.count == 0) {
        add(layout, "Cause", ESSENTIAL,
            rs_intern_format("%s: %s", kind,
                             finding->quotes.count > 0 ? "no rank is shown to be at fault"
                                                       : "no particular rank is at fault"));
        if (finding->ranks.count > 0) {
            add(layout, "Involved", IMPORTANT, show_ranks_and_hosts(finding));
        }
    } else if (finding->places.count > MAX_PLACES || (finding->places.count > 1 && finding->hosts.count == 0)) {
        add(layout, "Cause", ESSENTIAL, rs_intern_format("%s: %s", kind, show_ranks_and_hosts(finding)))->text_colour =
            RS_BOLD;
    } else {
        RS_VEC_FOR (who, &finding->places) {
            add(layout, "Cause", ESSENTIAL, rs_intern_format("%s: %s", kind, show_place(who)))->text_colour = RS_BOLD;
        }
    }
}

static void add_cost(struct rs_text_layout *layout, const struct rs_diagnosis *diagnosis,
                     const struct rs_finding *finding)
{
    struct rs_out out = {0};
    bool is_priced = finding->lost_ns != RS_UNKNOWN;
    if (finding->stuck_ranks > 0) {
        rs_printf(&out, "%s of %s ranks%s%s", rs_show_count(finding->stuck_ranks).text,
                  rs_show_count(diagnosis->coverage.ranks_expected).text, is_priced ? ", for " : "",
                  is_priced ? rs_show_duration(finding->lost_ns).text : "");
    } else if (is_priced) {
        rs_printf(&out, "%s lost", rs_show_duration(finding->lost_ns).text);
    } else {
        return;
    }
    if (finding->onset_ns != RS_NO_TIME) {
        rs_printf(&out, ", since %s", rs_show_time(finding->onset_ns).text);
    }
    if (diagnosis->verdict == RS_VERDICT_SLOW && diagnosis->slowdown > 1) {
        rs_printf(&out, "; the job is slowed %.2f times", diagnosis->slowdown);
    }
    add(layout, finding->stuck_ranks > 0 ? "Stuck" : "Cost", IMPORTANT, rs_intern_out(&out));
}

/* Of a long chain, the links nearest the cause say the most. */
static void add_chain(struct rs_text_layout *layout, const struct rs_finding *finding)
{
    size_t count = finding->chain.count;
    for (size_t i = count - RS_MIN(count, MAX_LINKS); i < count; i++) {
        add(layout, "Chain", IMPORTANT + (count - 1 - i), show_chain_link(&finding->chain.items[i]));
    }
}

static void add_stack(struct rs_text_layout *layout, const char *stack)
{
    struct rs_stack_frame frame;
    stack = rs_stack_from_user_code(stack);
    for (size_t i = 0; i < MAX_FRAMES && rs_stack_pop(&stack, &frame); i++) {
        add(layout, "Stack", IMPORTANT + i, frame.text);
        stack = rs_stack_from_user_code(stack);
    }
}

static void add_quotes(struct rs_text_layout *layout, const struct rs_finding *finding)
{
    for (size_t i = 0; i < RS_MIN(finding->quotes.count, MAX_QUOTES); i++) {
        const struct rs_quote *quote = &finding->quotes.items[i];
        const char *slash = strrchr(quote->file, '/');
        struct rs_out out = {0};
        rs_printf(&out, "%s:%" PRId64, slash != NULL ? slash + 1 : quote->file, quote->line);
        if (quote->rank != RS_UNKNOWN) {
            rs_printf(&out, " (rank %" PRId64 ")", quote->rank);
        }
        if (quote->text != NULL) {
            rs_printf(&out, ": %s", quote->text);
        }
        add(layout, "Log", ESSENTIAL + i, rs_intern_out(&out));
    }
}

static void add_first_finding(struct rs_text_layout *layout, const struct rs_diagnosis *diagnosis)
{
    const struct rs_finding *finding = &diagnosis->findings.items[0];
    add_cause(layout, finding);
    if (finding->cause.summary != NULL) {
        add(layout, "Why", ESSENTIAL, finding->cause.summary);
    }
    add_stack(layout, finding->cause.stack);
    add_cost(layout, diagnosis, finding);
    add_chain(layout, finding);
    for (size_t i = 0; i < RS_MIN(finding->reasons.count, MAX_REASONS); i++) {
        add(layout, "Evidence", IMPORTANT + i, finding->reasons.items[i]);
    }
    add_quotes(layout, finding);
    if (finding->cause.stack == NULL) {
        add_stack(layout, finding->stack);
    }
}

static void add_other_findings(struct rs_text_layout *layout, const rs_findings *findings)
{
    size_t shown = RS_MIN(findings->count, 1 + MAX_OTHER_FINDINGS);
    for (size_t i = 1; i < shown; i++) {
        const struct rs_finding *finding = &findings->items[i];
        const char *text = rs_intern_format("%s: %s", rs_finding_kind_name(finding->kind), finding->summary);
        if (finding->ranks_are_culprits && finding->hosts.count == 1) {
            text = rs_intern_format("%s (%s)", text, finding->hosts.items[0]);
        }
        add(layout, "Also", IMPORTANT + (i - 1), text);
    }
    if (findings->count > shown) {
        add(layout, "Also", ESSENTIAL, rs_intern_format("%zu findings in all; --json lists them", findings->count));
    }
}

static void add_coverage(struct rs_text_layout *layout, const struct rs_diagnosis *diagnosis)
{
    const struct rs_coverage *coverage = &diagnosis->coverage;
    add(layout, "Coverage", ESSENTIAL, show_coverage(coverage));
    size_t shown = RS_MIN(coverage->notes.count, MAX_NOTES);
    for (size_t i = 0; i < shown; i++) {
        const struct rs_note *note = &coverage->notes.items[i];
        bool doubt = note->kind == RS_NOTE_DOUBT;
        if (strstr(diagnosis->summary, note->text) == NULL) {
            add(layout, "Coverage", (doubt ? IMPORTANT : INCIDENTAL) + i, note->text)->text_colour =
                doubt ? NULL : RS_DIM;
        }
    }
    if (coverage->notes.count > shown) {
        const char *text = rs_intern_format("%zu notes in all; --json lists them", coverage->notes.count);
        add(layout, "Coverage", USEFUL, text)->text_colour = RS_DIM;
    }
}

/* Every finding is worth investigating, so that action goes without saying. */
static const char *show_advice(const struct rs_diagnosis *diagnosis)
{
    if (diagnosis->action == RS_NEXT_NONE || diagnosis->action == RS_NEXT_INVESTIGATE) {
        return diagnosis->advice;
    }
    return rs_intern_format("%s: %s", rs_next_action_name(diagnosis->action), diagnosis->advice);
}

void rs_put_verdict_text(struct rs_out *out, const struct rs_diagnosis *diagnosis, struct rs_verdict_style style)
{
    struct rs_text_layout layout = {
        .columns = style.columns == 0 ? DEFAULT_COLUMNS : RS_MAX(MIN_COLUMNS, RS_MIN(style.columns, MAX_COLUMNS)),
        .max_lines = RS_VERDICT_MAX_LINES,
        .colour = style.colour,
    };
    add_headline(&layout, diagnosis);
    if (diagnosis->findings.count > 0) {
        add_first_finding(&layout, diagnosis);
        add_other_findings(&layout, &diagnosis->findings);
    }
    if (diagnosis->suspects.count > 0) {
        add(&layout, "Suspect", ESSENTIAL, rs_show_ranks(diagnosis->suspects.items, diagnosis->suspects.count));
    }
    add_coverage(&layout, diagnosis);
    if (diagnosis->advice != NULL) {
        add(&layout, "Next", ESSENTIAL, show_advice(diagnosis));
    }
    if (diagnosis->gpu.ranks.count > 0) {
        add(&layout, "GPU", ESSENTIAL, rs_show_gpu_time(&diagnosis->gpu));
    }
    rs_put_text_layout(out, &layout);
}
