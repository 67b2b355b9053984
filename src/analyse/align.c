#include "analyse/align.h"

#include "analyse/align/groups.h"
#include "analyse/align/pairs.h"
#include "analyse/align/peers.h"
#include "analyse/align/pools.h"
#include "analyse/align/tracks.h"
#include "base/text.h"
#include "base/units.h"

struct lacks {
    bool seq;
    bool group; /* a collective's */
    bool peer;  /* or a pair's group */
};

static struct lacks find_lacks(const struct rs_job *job)
{
    struct lacks lacks = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (op, &(*rank)->ops) {
            if (RS_UNLIKELY(rs_op_wants_number(op))) {
                bool no_comm = rs_op_comm(*rank, op) == RS_NO_COMM;
                lacks.seq = true;
                bool is_p2p = rs_op_is_p2p(*rank, op);
                lacks.group |= no_comm && !is_p2p;
                lacks.peer |= is_p2p && (no_comm || op->peer == RS_UNKNOWN);
            }
        }
    }
    return lacks;
}

static void infer_memberships(struct rs_aligner *aligner, struct lacks lacks)
{
    struct rs_process_groups groups = rs_process_groups_new(aligner->job);
    if (lacks.group) {
        rs_infer_groups_of_pools(aligner, &groups);
        rs_infer_groups(aligner, &groups);
    }
    if (lacks.peer) {
        rs_infer_groups_of_pairs(aligner, &groups);
        rs_infer_peers(aligner, &groups);
    }
    rs_process_groups_free(&groups);
    rs_job_seal(aligner->job);
}

static void note_outcome(const struct rs_aligner *aligner)
{
    struct rs_job *job = aligner->job;
    if (aligner->numbered > 0) {
        rs_job_note(job, RS_NOTE_INFO, "the sequence numbers of %s operation%s were inferred by aligning the ranks%s",
                    rs_show_count(aligner->numbered).text, rs_plural(aligner->numbered),
                    aligner->grouped > 0 ? ", as were the communicators that the files do not name" : "");
    }
    if (aligner->peerless > 0) {
        rs_job_note(job, RS_NOTE_INFO,
                    "%s sends and receives name no peer, and order and times gave one to %s; "
                    "a PyTorch trace names them if it is taken with record_shapes=True",
                    rs_show_count(aligner->peerless).text, rs_show_count(aligner->given_peers).text);
    }
    if (aligner->guessed_members) {
        rs_job_note(job, RS_NOTE_DOUBT,
                    "the files list no groups, so the members of those named inferred-N are the "
                    "ranks whose operations ended together");
    }
    if (aligner->outside > 0) {
        rs_job_note(job, RS_NOTE_INFO, "left %s operation%s unmatched that no other member was recording",
                    rs_show_count(aligner->outside).text, rs_plural(aligner->outside));
    }
    if (aligner->unsure > 0) {
        rs_job_note(job, RS_NOTE_DOUBT, "left %s operation%s unmatched for want of a sure counterpart on another rank",
                    rs_show_count(aligner->unsure).text, rs_plural(aligner->unsure));
    }
}

void rs_align(struct rs_job *job)
{
    struct lacks lacks = job->ranks.count > 1 ? find_lacks(job) : (struct lacks){0};
    if (!lacks.seq) {
        return;
    }
    struct rs_aligner aligner = rs_aligner_new(job);
    if (lacks.group || lacks.peer) {
        infer_memberships(&aligner, lacks);
    }
    rs_number_tracks(&aligner);
    note_outcome(&aligner);
    rs_aligner_free(&aligner);
}
