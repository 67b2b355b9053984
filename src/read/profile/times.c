#include "read/profile/times.h"

#define ADD_BASE(list, base_ns)                                    \
    RS_VEC_FOR (record, list) {                                    \
        record->start_ns = rs_add_base(record->start_ns, base_ns); \
        record->end_ns = rs_add_base(record->end_ns, base_ns);     \
    }

void rs_profile_shift_times(struct rs_rank *rank, int64_t base_ns)
{
    rank->who.began_ns = rs_add_base(rank->who.began_ns, base_ns);
    RS_VEC_FOR (op, &rank->ops) {
        op->enqueue_ns = rs_add_base(op->enqueue_ns, base_ns);
    }
    RS_VEC_FOR (sample, &rank->samples) {
        sample->ns = rs_add_base(sample->ns, base_ns);
    }
    ADD_BASE(&rank->ops, base_ns)
    ADD_BASE(&rank->compute, base_ns)
    ADD_BASE(&rank->steps, base_ns)
    ADD_BASE(&rank->activities, base_ns)
}
