#include "assemble/follow.h"
#include "base/files.h"
#include "base/intern.h"
#include "format/ndjson.h"
#include "format/rsc/events.h"
#include "format/rsc/samples.h"
#include "sim/sim.h"
#include "source/files.h"
#include "unit.h"
#include "write/rsc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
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

#define LAUNCHES 60
#define STACKS_OF_A_LAUNCH 200

struct folder {
    char path[sizeof "/tmp/rankscope-follow-XXXXXX"];
    char *paths[1];
    struct rs_follower *follower;
};

static void follow_new_folder(struct folder *folder)
{
    *folder = (struct folder){"/tmp/rankscope-follow-XXXXXX"};
    folder->paths[0] = mkdtemp(folder->path);
    folder->follower = rs_follow_open(rs_file_source(&(struct rs_file_options){folder->paths, 1, .follows = true}),
                                      &(struct rs_follow_options){.live = {RS_DEFAULT_DIAGNOSE_OPTIONS, WINDOW_NS}});
}

/* Frees `content`, and looks until the file is idle. */
static void append_and_look(struct folder *folder, int name, struct rs_out *content)
{
    char *path = rs_format("%s/%d", folder->path, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, S_IRWXU);
    assert_true(rs_write_all(fd, content->data, content->length));
    close(fd);
    free(path);
    rs_out_free(content);
    rs_follow_poll(folder->follower, 0, -1);
    rs_follow_poll(folder->follower, 0, -1);
}

static void remove_file(const struct folder *folder, int name)
{
    char *path = rs_format("%s/%d", folder->path, name);
    unlink(path);
    free(path);
}

static void close_folder(struct folder *folder)
{
    rs_follow_close(folder->follower);
    for (int name = 0; name < LAUNCHES; name++) {
        remove_file(folder, name);
    }
    rmdir(folder->path);
}

static const struct rs_rank *followed_rank(const struct folder *folder)
{
    assert_int_equal(folder->follower->runs.count, 1);
    return folder->follower->runs.items[0]->recent.ranks.items[0];
}

UNIT_TEST(files_that_come_and_go_leave_nothing_behind)
{
    struct folder folder;
    follow_new_folder(&folder);
    size_t strings = rs_intern_count();
    for (int attempt = 0; attempt < LAUNCHES; attempt++) {
        struct rs_out content = {0};
        rs_printf(&content,
                  "{\"type\":\"rank\",\"rank\":0,\"job\":\"j\",\"attempt\":%d,\"host\":\"h%d\"}\n"
                  "{\"type\":\"exit\",\"rank\":0,\"ns\":%d000000000}\n",
                  attempt, attempt, attempt + 1);
        append_and_look(&folder, attempt, &content);
        remove_file(&folder, attempt);
        assert_int_equal(followed_rank(&folder)->who.attempt, attempt);
        assert_int_equal(folder.follower->assembler.source->origins.count, 1);
    }
    assert_in_range(rs_intern_count(), 0, strings + LAUNCHES / 4);
    close_folder(&folder);
}

static void put_launch(struct rs_out *content, int attempt)
{
    struct rs_identity who = rs_blank_identity();
    who.job = "j";
    who.rank = 0;
    who.pid = who.attempt = attempt;
    who.began_ns = (attempt + 1) * RS_MINUTE;
    rs_rsc_put_identity(content, 0, &who);
}

static void put_stacks(struct rs_out *content, struct rs_sample_coder *coder, int attempt)
{
    for (int line = 0; line < STACKS_OF_A_LAUNCH; line++) {
        struct rs_sample sample = RS_BLANK(sample);
        char *stack = rs_format("launch%d.py:%d in step\nmain.py:1 in main", attempt, line);
        sample.ns = (attempt + 1) * RS_MINUTE;
        sample.stack = stack;
        rs_rsc_put_coded_samples(content, coder, 0, &sample, 1);
        free(stack);
    }
}

UNIT_TEST(the_stacks_of_earlier_launches_are_freed_though_their_files_stay)
{
    struct folder folder;
    follow_new_folder(&folder);
    size_t strings = rs_intern_count();
    for (int attempt = 0; attempt < LAUNCHES; attempt++) {
        struct rs_sample_coder *coder = rs_alloc(1, sizeof *coder);
        struct rs_out content = {0};
        put_launch(&content, attempt);
        put_stacks(&content, coder, attempt);
        append_and_look(&folder, attempt, &content);
        /* These name their stacks by number, in a table that the follower has forgotten by now. */
        put_stacks(&content, coder, attempt);
        append_and_look(&folder, attempt, &content);
        free(coder);
        const struct rs_rank *rank = followed_rank(&folder);
        assert_int_equal(rank->samples.count, 2 * STACKS_OF_A_LAUNCH);
        assert_ptr_equal(rank->samples.items[STACKS_OF_A_LAUNCH].stack, rank->samples.items[0].stack);
        assert_int_equal(strtol(rank->samples.items[0].stack + strlen("launch"), NULL, 10), attempt);
    }
    assert_in_range(rs_intern_count(), 0, strings + 5 * STACKS_OF_A_LAUNCH);
    close_folder(&folder);
}

/* A minute of two ranks, of which the second may lose its record of every other collective. */
static enum rs_verdict verdict_after_a_minute(struct folder *folder, int64_t minute, bool loses_records)
{
    const int64_t calls = 6000;
    struct rs_out content = {0};
    for (int64_t seq = minute * calls; seq < (minute + 1) * calls; seq++) {
        int64_t ns = RS_MINUTE + seq * (RS_MINUTE / calls);
        for (int rank = 0; rank < (loses_records && seq % 2 == 0 ? 1 : 2); rank++) {
            rs_printf(&content,
                      "{\"op\":\"all_reduce\",\"rank\":%d,\"comm\":\"c\",\"comm_rank\":%d,\"comm_size\":2,"
                      "\"seq\":%" PRId64 ",\"start_ns\":%" PRId64 ",\"end_ns\":%" PRId64 "}\n",
                      rank, rank, seq, ns, ns + RS_MS);
        }
        if (seq % (calls / 30) == 0 || seq + 1 == (minute + 1) * calls) {
            append_and_look(folder, 0, &content);
        }
    }
    struct rs_diagnosis diagnosis;
    rs_live_run_diagnose(folder->follower->runs.items[0], RS_DEFAULT_MIN_LOSS, &diagnosis);
    enum rs_verdict verdict = diagnosis.verdict;
    rs_diagnosis_free(&diagnosis);
    return verdict;
}

UNIT_TEST(missing_records_count_while_they_are_recent)
{
    const bool loses_records[] = {false, false, true, true, true, false};
    struct folder folder;
    follow_new_folder(&folder);
    for (size_t minute = 0; minute < RS_COUNT_OF(loses_records); minute++) {
        assert_int_equal(verdict_after_a_minute(&folder, (int64_t)minute, loses_records[minute]),
                         loses_records[minute] ? RS_VERDICT_INCONCLUSIVE : RS_VERDICT_HEALTHY);
    }
    close_folder(&folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_growing_trace_is_seen_once_and_kept_to_the_window),
        cmocka_unit_test(so_is_ndjson_that_tells_of_each_operation_twice),
        cmocka_unit_test(files_that_come_and_go_leave_nothing_behind),
        cmocka_unit_test(the_stacks_of_earlier_launches_are_freed_though_their_files_stay),
        cmocka_unit_test(missing_records_count_while_they_are_recent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
