/* Puts the data together, and into the page. */
#include "write/report/report.h"

#include "analyse/stack.h"
#include "base/units.h"
#include "write/report/sections.h"
#include "write/verdict.h"

#include <math.h>

#define MAX_EXCERPTS 6
/* Several steps are loaded at once for a timeline, so a longer one is cut to this. */
#define MAX_OPS_PER_STEP 200000.0
#define DECIMALS 4

/* Made from page/ by cmake/embed_report.cmake, and cut where the data goes. */
static const unsigned char page_before_data[] = {
#include "report_before_data.inc"
};
static const unsigned char page_after_data[] = {
#include "report_after_data.inc"
};

static int64_t choose_step(const struct rs_report *report)
{
    struct rs_span span = report->overview->span;
    double length_ns = (double)span.last_ns - (double)span.first_ns;
    double longest_ns = length_ns * fmin(1, MAX_OPS_PER_STEP / fmax((double)report->overview->ops, 1));
    int64_t usual_ns = report->diagnosis->pace.steps.median_ns;
    double step_ns = fmin(longest_ns, (double)(usual_ns > 0 ? usual_ns : RS_MAX_TIME));
    return (int64_t)fmax(step_ns, RS_US);
}

static void put_job(struct rs_report *report)
{
    struct rs_json_writer *json = &report->json;
    struct rs_span span = report->overview->span;
    const struct rs_identity *who = &report->job->ranks.items[0]->who;
    rs_json_begin_object(json, "job");
    rs_json_put_string(json, "title", report->title);
    rs_json_put_string(json, "source", report->job->ranks.items[0]->source);
    rs_json_put_string(json, "library", who->library);
    rs_json_put_string(json, "gpu", who->gpu_name);
    rs_json_put_string(json, "version", RS_VERSION);
    rs_json_put_int_or_null(json, "origin_ns", span.first_ns, RS_NO_TIME);
    rs_json_put_bool(json, "is_dated", !rs_span_is_empty(span) && span.first_ns >= RS_FIRST_DATE_NS);
    rs_json_put_whole(json, "length_ns", rs_span_is_empty(span) ? 0 : rs_report_time(report, span.last_ns));
    rs_json_put_int(json, "skew_ns", report->overview->skew_ns);
    rs_json_put_int(json, "hang_after_ns", report->options->hang_after_ns);
    rs_json_put_decimal(json, "min_loss", report->options->min_loss, DECIMALS);
    rs_json_end_object(json);
}

static void put_diagnosis(struct rs_json_writer *json, const struct rs_diagnosis *diagnosis)
{
    rs_json_begin_object(json, "diagnosis");
    rs_json_put_diagnosis_members(json, diagnosis);
    rs_json_end_object(json);
    rs_json_put_string(json, "unjudged", diagnosis->pace.unjudged);
    rs_json_begin_array(json, "user_stacks");
    RS_VEC_FOR (finding, &diagnosis->findings) {
        rs_json_put_string(json, NULL, rs_stack_from_user_code(finding->stack));
    }
    rs_json_end_array(json);
    rs_json_begin_array(json, "notes");
    RS_VEC_FOR (note, &diagnosis->coverage.notes) {
        rs_json_begin_object(json, NULL);
        rs_json_put_bool(json, "doubt", note->kind == RS_NOTE_DOUBT);
        rs_json_put_string(json, "text", note->text);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

void rs_report_begin(struct rs_report *report)
{
    report->highlights = rs_highlights_choose(report->diagnosis, report->overview->span);
    report->highlights.count = RS_MIN(report->highlights.count, MAX_EXCERPTS);
    report->step_ns = choose_step(report);
    report->json = (struct rs_json_writer){.out = &report->data};
    rs_json_begin_object(&report->json, NULL);
    put_job(report);
    put_diagnosis(&report->json, report->diagnosis);
    rs_report_put_history(report);
    rs_report_put_usage(report);
    rs_report_put_gpu(report);
    rs_report_put_flame(report);
    rs_report_put_counters(report);
    rs_report_put_links(report);
    rs_report_put_waits(report);
    rs_json_begin_array(&report->json, "excerpts");
}

/* Mail programs and file previews run no scripts. */
static void put_plain_verdict(struct rs_out *out, const struct rs_diagnosis *diagnosis)
{
    struct rs_out verdict = {0};
    rs_put_verdict_text(&verdict, diagnosis, (struct rs_verdict_style){0});
    rs_put(out, "<noscript><pre>");
    for (const char *at = rs_out_text(&verdict); *at != '\0'; at++) {
        if (strchr("<>&", *at) != NULL) {
            rs_printf(out, "&#%d;", *at);
        } else {
            rs_put_char(out, *at);
        }
    }
    rs_put(out, "</pre><p>The charts and tables need JavaScript.</p></noscript>\n");
    rs_out_free(&verdict);
}

void rs_report_finish(struct rs_report *report, struct rs_out *out)
{
    rs_json_end_array(&report->json);
    rs_json_end_object(&report->json);
    rs_put_bytes(out, page_before_data, sizeof page_before_data);
    put_plain_verdict(out, report->diagnosis);
    rs_put(out, "<script type=\"application/json\" id=\"data\">");
    rs_put_bytes(out, report->data.data, report->data.length);
    rs_put(out, "</script>");
    rs_put_bytes(out, page_after_data, sizeof page_after_data);
    out->error = out->error != 0 ? out->error : report->data.error;
    rs_out_free(&report->data);
    RS_VEC_FREE(&report->highlights);
}
