/* The verdict for a scheduler: hosts, one a line. */
#include "base/text.h"
#include "write/verdict.h"

static void put_hosts(struct rs_out *out, const struct rs_diagnosis *diagnosis, bool only_drains)
{
    struct rs_map seen = {0};
    RS_VEC_FOR (finding, &diagnosis->findings) {
        if (only_drains ? rs_finding_action(finding) != RS_NEXT_DRAIN : !rs_finding_blames_hosts(finding)) {
            continue;
        }
        RS_VEC_FOR (host, &finding->hosts) {
            if ((*rs_map_put(&seen, (struct rs_key){.low = (uintptr_t)*host}, 0))++ > 0) {
                continue;
            }
            rs_put_printable(out, *host);
            if (only_drains) {
                rs_printf(out, "\t%s: ", rs_cause_kind_name(finding->cause.kind));
                rs_put_printable(out, finding->cause.summary != NULL ? finding->cause.summary : finding->summary);
            }
            rs_put_char(out, '\n');
        }
    }
    rs_map_free(&seen);
}

void rs_put_verdict_hostlist(struct rs_out *out, const struct rs_diagnosis *diagnosis)
{
    put_hosts(out, diagnosis, false);
}

void rs_put_verdict_drains(struct rs_out *out, const struct rs_diagnosis *diagnosis)
{
    put_hosts(out, diagnosis, true);
}
