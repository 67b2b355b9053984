/* Faults of a host, a GPU or a network port. Only these have a host drained. */
#include "analyse/hang/log/rules.h"
#include "analyse/hang/thresholds.h"
#include "base/intern.h"

#include <ctype.h>
#include <inttypes.h>

#define XID_FALLEN_OFF_BUS 79
#define HEXADECIMAL 16
#define MAX_XIDS_TRIED 1024

bool rs_log_find_failed_host(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *failure = evidence->first[RS_LOG_NODE_FAILURE];
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        failure = line->event == RS_LOG_NODE_FAILURE && failure != NULL && failure->other == NULL ? line : failure;
    }
    if (failure == NULL) {
        return false;
    }
    const char *host = failure->other;
    struct rs_finding *finding =
        rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, rs_log_ranks_on(evidence, host), true);
    finding->host = host;
    finding->summary =
        host != NULL ? rs_intern_format("The host %s failed.", host) : "A host failed, and the log does not say which.";
    finding->cause = (struct rs_cause){RS_CAUSE_HOST_DOWN, "the scheduler reports a node failure"};
    finding->advice = host != NULL ? "See whether that host is up, and read its kernel log."
                                   : "Fetch slurmctld's log, which names it.";
    rs_finding_quote(finding, failure);
    return true;
}

/* An Xid needs no date if it names a rank's process, or if the GPU fell off the bus and could not have joined later. */
static bool fits_in_time(const struct rs_log_evidence *evidence, const struct rs_log_line *xid)
{
    int64_t wait_s = evidence->first_timeout != NULL ? rs_log_wait_s(evidence->first_timeout) : 0;
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (rs_log_shows_trouble(line) && line->clock_s != RS_UNKNOWN && xid->clock_s != RS_UNKNOWN) {
            int64_t before_s = rs_log_seconds_between(xid->clock_s, line->clock_s);
            return before_s >= -RS_XID_SLACK_S && before_s <= wait_s + RS_XID_SLACK_S;
        }
    }
    RS_VEC_FOR (rank, &evidence->job->ranks) {
        if (xid->pid != RS_UNKNOWN && (*rank)->who.pid == xid->pid) {
            return true;
        }
    }
    return xid->code == XID_FALLEN_OFF_BUS;
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; *word != '\0' && (at = strstr(at, word)) != NULL; at++) {
        if ((at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[strlen(word)])) {
            return true;
        }
    }
    return false;
}

static bool has_one_host(const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->who.host != job->ranks.items[0]->who.host) {
            return false;
        }
    }
    return job->ranks.count == (size_t)job->world_size;
}

/* dmesg does not name its host, so the file's path may. */
static bool is_from_host(const struct rs_log_line *line, const char *host, bool is_only_host)
{
    if (host == NULL || line->file == NULL) {
        return false;
    }
    const char *name = rs_intern_bytes(host, strcspn(host, "."));
    return line->host != NULL ? line->host == name || line->host == host : is_only_host || has_word(line->file, name);
}

/* The domain, bus and device of "0000:4c:00" or "0000:4C:00.0". */
static uint64_t pci_device(const char *address)
{
    uint64_t device = 0;
    for (char *end = (char *)address; end != NULL && isxdigit((unsigned char)*end);
         end = *end == ':' ? end + 1 : NULL) {
        device = device << HEXADECIMAL | strtoull(end, &end, HEXADECIMAL);
    }
    return device;
}

static const struct rs_rank *rank_with_gpu(const struct rs_job *job, const struct rs_log_line *xid, bool is_only_host)
{
    RS_VEC_FOR (place, &job->ranks) {
        const struct rs_identity *who = &(*place)->who;
        bool is_its_gpu = who->gpu_pci != NULL ? pci_device(who->gpu_pci) == pci_device(xid->name)
                                               : who->pid != RS_UNKNOWN && who->pid == xid->pid;
        if (is_its_gpu && is_from_host(xid, who->host, is_only_host)) {
            return *place;
        }
    }
    return NULL;
}

bool rs_log_find_failed_gpu(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *first = NULL;
    const struct rs_rank *culprit = NULL;
    bool is_only_host = has_one_host(evidence->job);
    size_t tried = 0;
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (line->event != RS_LOG_XID || !rs_xid_is_hardware(line->code) || ++tried > MAX_XIDS_TRIED ||
            !fits_in_time(evidence, line)) {
            continue;
        }
        /* The GPUs that a failed one is linked to report errors after it. */
        const struct rs_rank *rank = rank_with_gpu(evidence->job, line, is_only_host);
        if (rank != NULL && (first == NULL || (first->code != XID_FALLEN_OFF_BUS &&
                                               (line->code == XID_FALLEN_OFF_BUS || rs_log_precedes(line, first))))) {
            first = line;
            culprit = rank;
        }
    }
    if (first == NULL || (evidence->first_error == NULL && rs_log_first_exit(evidence) == NULL)) {
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, (rs_rank_set){0}, true);
    rs_finding_add_rank(finding, culprit->who.rank);
    finding->ranks_are_culprits = true;
    finding->summary =
        rs_intern_format("The GPU of rank %d failed, with Xid %" PRId64 ".", culprit->who.rank, first->code);
    finding->cause = (struct rs_cause){RS_CAUSE_GPU_ERROR,
                                       rs_intern_format("Xid %" PRId64 " on %s", first->code, culprit->who.host)};
    finding->advice = "Take that host out of service, and run its GPU diagnostics.";
    rs_finding_add_int(finding, "xid", first->code);
    rs_finding_quote(finding, first);
    rs_finding_quote(finding, evidence->first_error);
    return true;
}

static bool is_report(const struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    return line->event == RS_LOG_RETRIES_EXHAUSTED && line->host != NULL && line->pid != RS_UNKNOWN &&
           rs_log_line_counts(evidence, line);
}

static bool is_in_every_report(const struct rs_log_evidence *evidence, const char *host)
{
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (is_report(evidence, line) && line->host != host && line->other != host) {
            return false;
        }
    }
    return host != NULL;
}

/* The one host that is at an end of every link that gave up, or NULL. */
static const char *common_host(const struct rs_log_evidence *evidence)
{
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (is_report(evidence, line)) {
            bool is_writer = is_in_every_report(evidence, line->host);
            return is_writer == is_in_every_report(evidence, line->other) ? NULL : is_writer ? line->host : line->other;
        }
    }
    return NULL;
}

/* Every process on a host prints its port's events, so only one whose transfers failed there is named. */
static void add_users_of_port(const struct rs_log_evidence *evidence, struct rs_finding *finding, const char *nic)
{
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (is_report(evidence, line) && line->host == finding->host && rs_log_is_rank(line->rank) &&
            (nic == NULL || line->name == NULL || line->name == nic)) {
            rs_finding_add_rank(finding, (int32_t)line->rank);
            rs_finding_quote(finding, line);
        }
    }
    finding->ranks_are_culprits = finding->ranks.count > 0;
}

static bool has_port_errors_elsewhere(const struct rs_log_evidence *evidence, const char *host)
{
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (line->event == RS_LOG_PORT_ERROR && line->host != host && rs_log_line_counts(evidence, line)) {
            return true;
        }
    }
    return false;
}

bool rs_log_find_failed_port(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *port = evidence->first_victim != NULL ? evidence->first[RS_LOG_PORT_ERROR] : NULL;
    const struct rs_log_line *report = evidence->first[RS_LOG_RETRIES_EXHAUSTED];
    if (port == NULL && report == NULL) {
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_STALLED_TRANSFER, (rs_rank_set){0}, false);
    rs_finding_quote(finding, port);
    if (port != NULL && port->host != NULL && !has_port_errors_elsewhere(evidence, port->host)) {
        finding->host = port->host;
        finding->summary =
            rs_intern_format("The port of %s on %s went down.", port->name != NULL ? port->name : "a NIC", port->host);
    } else if (port == NULL && (finding->host = common_host(evidence)) != NULL) {
        finding->summary = rs_intern_format("Every transfer that failed was to or from %s.", finding->host);
    } else {
        finding->summary = "Transfers failed in the network, and no one host is common to them.";
        finding->advice = "Fetch dmesg and the port counters of the hosts at both ends, and the switch's log.";
    }
    if (finding->host != NULL) {
        add_users_of_port(evidence, finding, port != NULL ? port->name : NULL);
        finding->cause = (struct rs_cause){RS_CAUSE_NETWORK_ERROR,
                                           port != NULL ? "NCCL reports a port error" : "retries were exhausted"};
        finding->advice = "Check that host's NIC, cable and switch port, and read its kernel log.";
        verdict->suspects = finding->ranks.count == 0 ? rs_log_ranks_on(evidence, finding->host) : verdict->suspects;
    }
    rs_finding_quote(finding, report);
    return true;
}
