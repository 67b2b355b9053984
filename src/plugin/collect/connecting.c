#include "plugin/collect/connecting.h"

#include "plugin/host/process.h"

bool rs_connecting_op(const struct rs_backlog *backlog, struct rs_op *op, int64_t *called_ns)
{
    const struct rs_plugin_comm *comm = backlog->comm;
    int32_t sends = RS_LOAD(comm->unlaunched.sends);
    int32_t receives = RS_LOAD(comm->unlaunched.receives);
    if ((sends == 0 && receives == 0) || RS_LOAD(comm->unlaunched.after_launch) != RS_LOAD(comm->launches) ||
        comm->size == 1 || RS_LOAD(rs_tables.details) == 0) {
        return false;
    }
    *called_ns = RS_LOAD(comm->p2p_called_ns);
    /*
     * Nested groups, as PyTorch makes, end the API group before they block. So does a copy to self that is already in
     * place, which is never launched, but then the rank goes on.
     */
    bool went_on = backlog->rank->latest_finished_enqueue_ns > *called_ns;
    if (went_on && !rs_api_group_is_open(RS_LOAD(comm->p2p_api_group))) {
        return false;
    }
    *op = RS_BLANK_OP;
    op->comm = backlog->described.number;
    op->enqueue_ns = rs_to_unix(*called_ns);
    op->state = RS_STATE_ENQUEUED;
    op->kind = sends + receives > 1 ? RS_OP_SENDRECV : sends > 0 ? RS_OP_SEND : RS_OP_RECV;
    return true;
}
