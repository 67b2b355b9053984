/* The loader joins the segments of a process's trace, rank by rank. */
#include "unit.h"

#include "assemble/load.h"
#include "base/files.h"
#include "format/rsc/events.h"
#include "format/rsc/ops.h"

#include <unistd.h>

#define SEGMENTS 3
#define LOCAL_RANKS 2
#define OPS_PER_SEGMENT 200

static struct rs_op op_numbered(int64_t seq, enum rs_state state)
{
    struct rs_op op = RS_BLANK_OP;
    op.kind = RS_OP_ALL_REDUCE;
    op.seq = seq;
    op.state = state;
    op.start_ns = (seq + 1) * RS_MS;
    op.end_ns = state == RS_STATE_DONE ? op.start_ns + RS_US : RS_NO_TIME;
    return op;
}

/* The process learns its true ranks, 4 and 5, only in its last segment. Each segment ends with an operation in flight.
 */
static void put_stream(struct rs_out *out, int32_t segment, uint16_t stream)
{
    struct rs_identity who = rs_blank_identity();
    who.host = "host";
    who.pid = 1;
    who.began_ns = 1;
    who.rank = segment + 1 == SEGMENTS ? 4 + stream : stream;
    rs_rsc_put_identity(out, stream, &who);
    rs_rsc_put_membership(out, stream, 0, &(struct rs_membership){"0x12345678", NULL, stream, LOCAL_RANKS});
    struct rs_op ops[OPS_PER_SEGMENT + 1];
    for (int i = 0; i <= OPS_PER_SEGMENT; i++) {
        ops[i] = op_numbered(segment * OPS_PER_SEGMENT + i, i < OPS_PER_SEGMENT ? RS_STATE_DONE : RS_STATE_STARTED);
    }
    rs_rsc_put_ops(out, stream, (struct rs_op_batch){ops, OPS_PER_SEGMENT});
    rs_rsc_put_in_flight(out, stream, (struct rs_op_batch){&ops[OPS_PER_SEGMENT], 1});
}

static char *write_segment(const char *folder, int32_t segment)
{
    struct rs_out out = {0};
    struct rs_error error;
    rs_rsc_put_segment(&out, segment);
    for (uint16_t stream = 0; stream < LOCAL_RANKS; stream++) {
        put_stream(&out, segment, stream);
    }
    char *path = rs_format("%s/%d", folder, SEGMENTS - segment);
    assert_true(rs_replace_file(path, out.data, out.length, &error));
    rs_out_free(&out);
    return path;
}

static void check_window(void *context, const struct rs_job *job)
{
    assert_int_equal(job->ranks.count, LOCAL_RANKS);
    for (int32_t slot = 0; slot < LOCAL_RANKS; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        assert_int_equal(rank->who.rank, 4 + slot);
        for (size_t i = 0; i < rank->ops.count; i++) {
            const struct rs_op *op = &rank->ops.items[i];
            assert_int_equal(op->seq, rank->earlier_ops + i);
            assert_int_equal(op->state, op->seq < SEGMENTS * OPS_PER_SEGMENT ? RS_STATE_DONE : RS_STATE_STARTED);
        }
    }
    *(size_t *)context += job->op_count;
}

static void load_and_check(char *folder, size_t window_ops, size_t windows)
{
    size_t op_count = 0;
    struct rs_load_request request = {&folder, 1, .visit = check_window, .context = &op_count,
                                      .window_ops = window_ops};
    struct rs_job job = {0};
    struct rs_error error;
    struct rs_assembler assembler;
    assert_true(rs_find_runs(&assembler, rs_request_files(&request), &error));
    assert_true(rs_load_run(&assembler, &request, &job, &error));
    rs_assembler_free(&assembler);
    assert_int_equal(op_count, LOCAL_RANKS * (SEGMENTS * OPS_PER_SEGMENT + 1));
    assert_int_equal(job.window + 1, windows);
    assert_int_equal(job.run_count, 1);
    rs_job_free(&job);
}

UNIT_TEST(the_last_segment_has_the_last_word)
{
    char folder[] = "/tmp/rankscope-segments-XXXXXX";
    char *paths[SEGMENTS];
    assert_non_null(mkdtemp(folder));
    for (int32_t segment = 0; segment < SEGMENTS; segment++) {
        paths[segment] = write_segment(folder, segment);
    }
    load_and_check(folder, 0, 1);
    /* The last block brings more than a window asks for, so its rest makes one more. */
    load_and_check(folder, 1, SEGMENTS + 1);
    for (int32_t segment = 0; segment < SEGMENTS; segment++) {
        unlink(paths[segment]);
        free(paths[segment]);
    }
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_last_segment_has_the_last_word)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
