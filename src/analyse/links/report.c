/* Puts slow links into words. */
#include "analyse/links/faults.h"
#include "analyse/links/links.h"
#include "base/intern.h"

#define LINKS_SHOWN 2

static const char *show_end(struct rs_link_end end)
{
    return end.host != NULL ? rs_intern_format("rank %d (%s)", end.rank, end.host)
                            : rs_intern_format("rank %d", end.rank);
}

static const char *show_subject(const struct rs_link_suspect *suspect, const struct rs_link *example)
{
    switch (suspect->fault) {
    case RS_LINK_FAULT_HOST:
        return rs_intern_format("Traffic to and from %s", suspect->end.host);
    case RS_LINK_FAULT_RANK:
        return rs_intern_format("Traffic to and from %s", show_end(suspect->end));
    case RS_LINK_FAULT_SENDER:
        return rs_intern_format("All that %s sends", show_end(suspect->end));
    case RS_LINK_FAULT_RECEIVER:
        return rs_intern_format("All that is sent to %s", show_end(suspect->end));
    default:
        return rs_intern_format("The link from %s to %s", show_end(example->from), show_end(example->to));
    }
}

static const char *advise(const struct rs_link_suspect *suspect, const struct rs_link *example)
{
    if (example->by_kernel) {
        return "Check those GPUs' NVLink and PCIe state (nvidia-smi nvlink -s, lspci -vv).";
    }
    if (suspect->fault == RS_LINK_FAULT_LINK) {
        return "Check both ends' port rates and error counters (ibstat, ethtool -S), then the switches between them.";
    }
    return "Check that end's network card: port rate and error counters (ibstat, ethtool -S), cable and PCIe width.";
}

static void add_guilty_ends(struct rs_finding *finding, const struct rs_link_suspect *suspect,
                            const struct rs_link *link)
{
    const struct rs_link_end ends[] = {link->from, link->to};
    for (size_t i = 0; i < RS_COUNT_OF(ends); i++) {
        bool is_suspect = suspect->fault == RS_LINK_FAULT_HOST ? ends[i].host == suspect->end.host
                                                               : ends[i].rank == suspect->end.rank;
        if (is_suspect || suspect->fault == RS_LINK_FAULT_LINK) {
            rs_finding_add_rank(finding, ends[i].rank);
        }
    }
}

static void add_facts(struct rs_finding *finding, const struct rs_link_suspect *suspect, const struct rs_link *example,
                      const struct rs_link_traffic *slow)
{
    bool is_link = suspect->fault == RS_LINK_FAULT_LINK;
    rs_finding_add_text(finding, "scope", rs_link_fault_name(suspect->fault));
    if (is_link || suspect->fault == RS_LINK_FAULT_SENDER) {
        rs_finding_add_int(finding, "sender", example->from.rank);
    }
    if (is_link || suspect->fault == RS_LINK_FAULT_RECEIVER) {
        rs_finding_add_int(finding, "receiver", example->to.rank);
    }
    rs_finding_add_decimal(finding, "rate_gbs", rs_link_rate(slow));
    rs_finding_add_decimal(finding, "like_gbs", slow->bytes / slow->usual_ns);
}

/* Gives the suspect's part of the links' excess. */
static double describe(struct rs_finding *finding, const struct rs_links *links, const struct rs_link_suspect *suspect)
{
    struct rs_link_traffic slow = {0};
    const struct rs_link *example = NULL;
    int64_t count = 0;
    double excess_ns = 0;
    RS_VEC_FOR (link, &links->list) {
        if (!link->is_slow || !rs_link_suspect_covers(suspect, link)) {
            continue;
        }
        example = example != NULL ? example : link;
        slow.bytes += link->slow.bytes;
        slow.ns += link->slow.ns;
        slow.usual_ns += link->slow.usual_ns;
        excess_ns += link->excess_ns;
        add_guilty_ends(finding, suspect, link);
        if (count++ < LINKS_SHOWN) {
            rs_finding_add_reason(finding, "rank %d to rank %d: %.3g GB/s against %.3g, in %lld of %lld operations",
                                  link->from.rank, link->to.rank, rs_link_rate(&link->slow),
                                  link->slow.bytes / link->slow.usual_ns, (long long)link->slow.ops,
                                  (long long)link->compared.ops);
        }
    }
    rs_finding_add_reason(finding, "only time on the wire is counted, not waiting for the GPU or the peer");
    finding->ranks_are_culprits = true;
    finding->onset_ns = example->slow_since_ns;
    finding->summary = rs_intern_format("%s runs at %.0f%% of the rate of comparable links.",
                                        show_subject(suspect, example), RS_PERCENT * slow.usual_ns / slow.ns);
    finding->advice = advise(suspect, example);
    add_facts(finding, suspect, example, &slow);
    rs_finding_add_int(finding, "slow_links", count);
    return excess_ns;
}

void rs_links_report(const struct rs_links *links, int64_t lost_ns, rs_findings *findings)
{
    double all_excess_ns = 0;
    RS_VEC_FOR (link, &links->list) {
        all_excess_ns += link->excess_ns;
    }
    rs_link_suspects suspects = rs_link_suspects_find(links);
    RS_VEC_FOR (suspect, &suspects) {
        struct rs_finding *finding = rs_findings_add(findings, RS_FINDING_SLOW_LINK);
        double excess_ns = describe(finding, links, suspect);
        if (lost_ns != RS_UNKNOWN && all_excess_ns > 0) {
            finding->lost_ns = (int64_t)((double)lost_ns * excess_ns / all_excess_ns);
        }
    }
    RS_VEC_FREE(&suspects);
}
