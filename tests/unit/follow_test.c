#include "assemble/follow.h"
#include "base/files.h"
#include "base/intern.h"
#include "format/ndjson.h"
#include "sim/sim.h"
#include "source/files.h"
#include "unit.h"
#include "write/rsc.h"

#include <unistd.h>

#define PIECES 23
#define WINDOW_NS (2 * RS_SECOND)

struct tally {
    size_t ops;
    uint64_t sum;
};

static void count_batch(void *context, struct rs_cursor *cursor RS_UNUSED, const struct rs_rank *news)
{
    struct tally *tally = context;
    RS_VEC_FOR (op, &news->ops) {
        tally->ops += op->state == RS_STATE_DONE;
        tally->sum += op->state == RS_STATE_DONE ? (uint64_t)op->end_ns : 0;
    }
}

static void put_ndjson(struct rs_out *out, const struct rs_rank *rank)
{
    rs_ndjson_put_identity(out, &rank->who);
    RS_VEC_FOR (op, &rank->ops) {
        struct rs_op started = *op;
        started.state = RS_MAX(op->state, RS_STATE_ENQUEUED);
        started.end_ns = RS_NO_TIME;
        rs_ndjson_put_op(out, &(struct rs_op_record){&rank->who, rs_op_membership(rank, op), &started});
        rs_ndjson_put_op(out, &(struct rs_op_record){&rank->who, rs_op_membership(rank, op), op});
    }
}

static void check_window(const struct rs_rank *window, const struct rs_rank *whole, size_t finished)
{
    size_t in_flight = 0;
    RS_VEC_FOR (op, &window->ops) {
        in_flight += op->state != RS_STATE_DONE;
    }
    assert_int_equal(in_flight, whole->ops.count - finished);
    assert_int_equal(window->earlier_ops + window->ops.count, whole->ops.count);
    struct rs_span span = rs_rank_op_span(window);
    assert_in_range(span.last_ns - span.first_ns, WINDOW_NS * 9 / 10, WINDOW_NS * 11 / 10);
}

/* Writes one rank of a long job that hangs, in pieces that end anywhere, and follows it. */
static void follow_in_pieces(void (*put)(struct rs_out *, const struct rs_rank *))
{
    struct rs_sim_spec spec = rs_sim_default_spec();
    spec.data = 2;
    spec.steps = 400;
    spec.fault = RS_SIM_STALLED_TRANSFER;
    struct rs_job job = {0};
    struct rs_sim_truth truth;
    struct rs_error error;
    assert_true(rs_simulate(&spec, &job, &truth, &error));
    struct rs_out content = {0};
    put(&content, job.ranks.items[0]);

    char path[] = "/tmp/rankscope-follow-XXXXXX";
    int fd = mkstemp(path);
    struct tally seen = {0};
    struct rs_follow_options options = {
        .live = {RS_DEFAULT_DIAGNOSE_OPTIONS, WINDOW_NS, .visit = count_batch, .context = &seen}};
    struct rs_file_options files = {(char *[]){path}, 1, .follows = true, .skims = true};
    struct rs_follower *follower = rs_follow_open(rs_file_source(&files), &options);
    for (size_t piece = 0; piece < PIECES; piece++) {
        size_t from = content.length * piece / PIECES;
        assert_true(rs_write_all(fd, content.data + from, content.length * (piece + 1) / PIECES - from));
        rs_follow_poll(follower, 0, -1);
        assert_int_equal(follower->runs.items[0]->recent.notes.count, 0);
    }
    rs_follow_poll(follower, 0, -1);
    assert_false(follower->runs.items[0]->has_news);
    close(fd);
    unlink(path);

    struct tally expected = {0};
    count_batch(&expected, NULL, job.ranks.items[0]);
    assert_int_equal(seen.ops, expected.ops);
    assert_int_equal(seen.sum, expected.sum);
    check_window(follower->runs.items[0]->recent.ranks.items[0], job.ranks.items[0], expected.ops);
    rs_follow_close(follower);
    rs_out_free(&content);
    rs_sim_truth_free(&truth);
    rs_job_free(&job);
}

static void put_rsc(struct rs_out *out, const struct rs_rank *rank)
{
    rs_put_rsc_stream(out, rank, 0);
}

UNIT_TEST(a_growing_trace_is_seen_once_and_kept_to_the_window)
{
    follow_in_pieces(put_rsc);
}

UNIT_TEST(so_is_ndjson_that_tells_of_each_operation_twice)
{
    follow_in_pieces(put_ndjson);
}

static void write_attempt(const char *path, int attempt)
{
    char *text = rs_format("{\"type\":\"rank\",\"rank\":0,\"job\":\"j\",\"attempt\":%d}\n"
                           "{\"type\":\"exit\",\"rank\":0,\"ns\":%d000000000}\n",
                           attempt, attempt + 1);
    assert_true(rs_replace_file(path, text, strlen(text), &(struct rs_error){0}));
    free(text);
}

UNIT_TEST(files_that_come_and_go_leave_nothing_behind)
{
    const int settled = 3;
    char folder[] = "/tmp/rankscope-follow-XXXXXX";
    struct rs_follow_options options = {.live = {RS_DEFAULT_DIAGNOSE_OPTIONS, WINDOW_NS}};
    struct rs_file_options files = {(char *[]){mkdtemp(folder)}, 1, .follows = true};
    struct rs_follower *follower = rs_follow_open(rs_file_source(&files), &options);
    size_t strings = 0;
    for (int attempt = 0; attempt < PIECES; attempt++) {
        char *path = rs_format("%s/%d", folder, attempt);
        write_attempt(path, attempt);
        rs_follow_poll(follower, 0, -1);
        unlink(path);
        free(path);
        rs_follow_poll(follower, 0, -1);
        assert_int_equal(follower->runs.count, 1);
        assert_int_equal(follower->runs.items[0]->recent.ranks.items[0]->who.attempt, attempt);
        assert_int_equal(follower->assembler.source->origins.count, 1);
        strings = attempt <= settled ? rs_intern_mark() : strings;
        assert_int_equal(rs_intern_mark(), strings);
    }
    rs_follow_close(follower);
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_growing_trace_is_seen_once_and_kept_to_the_window),
        cmocka_unit_test(so_is_ndjson_that_tells_of_each_operation_twice),
        cmocka_unit_test(files_that_come_and_go_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
