/* The .rsc codec: whatever is written is read back, and damage costs one block. */
#include "unit.h"

#include "base/crc32c.h"
#include "base/hash.h"
#include "format/ndjson.h"
#include "format/rsc/events.h"
#include "format/rsc/ops.h"
#include "read/input.h"
#include "read/rsc.h"
#include "write/rsc.h"

#define EPOCH INT64_C(1766630000000000000)
#define OPS_PER_BLOCK 256

static uint64_t random_state;

static uint64_t random_below(uint64_t limit)
{
    return rs_hash_mix(1, ++random_state) % limit;
}

static int64_t maybe(int64_t value, int64_t unknown)
{
    return random_below(8) == 0 ? unknown : value;
}

static uint32_t add_random_detail(struct rs_rank *rank, int64_t ns)
{
    struct rs_child children[3];
    for (size_t i = 0; i < RS_COUNT_OF(children); i++) {
        children[i] = rs_blank_child(random_below(RS_CHILD_KINDS));
        children[i].start_ns = maybe(ns + random_below(1000), RS_NO_TIME);
        children[i].end_ns = maybe(ns + 1000, RS_NO_TIME);
        children[i].peer = maybe(random_below(64), RS_UNKNOWN);
        children[i].wire_ns = maybe(random_below(999), RS_UNKNOWN);
        children[i].direction = random_below(RS_DIRECTIONS);
        children[i].waits_on = random_below(RS_WAITS);
    }
    struct rs_detail detail = {children, random_below(4), UINT64_MAX - random_below(2), "train.py:12 step", "7"};
    return rs_rank_add_detail(rank, &detail);
}

static struct rs_op random_op(struct rs_rank *rank, int64_t ns, uint64_t sizes)
{
    struct rs_op op = RS_BLANK_OP;
    op.enqueue_ns = maybe(ns - random_below(1 << 20), RS_NO_TIME);
    op.start_ns = maybe(ns, RS_NO_TIME);
    op.end_ns = maybe(ns + random_below(UINT64_C(1) << random_below(58)), RS_NO_TIME);
    op.seq = maybe(random_below(4) == 0 ? INT64_MAX : (int64_t)rank->ops.count, RS_UNKNOWN);
    op.bytes = maybe(random_below(sizes), RS_UNKNOWN);
    op.comm = random_below(rank->comms.count);
    op.kind = maybe(RS_OP_ALL_REDUCE + random_below(RS_OP_BARRIER), rs_name_id(RS_NAMES_OP, "AllToAllPivot"));
    op.peer = rs_kind_has_peer(op.kind) ? (int32_t)random_below(4) : RS_UNKNOWN;
    op.algo = maybe(RS_ALGO_RING, rs_name_id(RS_NAMES_ALGO, "AGxLL_R"));
    op.state = maybe(RS_STATE_DONE, random_below(RS_STATES));
    op.flags = maybe(0, RS_FLAG_SUSPECT);
    op.detail = random_below(8) == 0 ? add_random_detail(rank, ns) : 0;
    return op;
}

static struct rs_rank *random_rank(size_t ops, uint64_t sizes)
{
    struct rs_rank *rank = rs_rank_new();
    rank->who.rank = 5;
    rank->who.host = "gpu-01";
    rs_rank_join(rank, &(struct rs_membership){"0x1", "world", 5, 8});
    rs_rank_join(rank, &(struct rs_membership){"0x2", NULL, 1, RS_UNKNOWN});
    for (size_t i = 0; i < ops; i++) {
        RS_VEC_PUSH(&rank->ops, random_op(rank, EPOCH + (int64_t)i * RS_MS, sizes));
    }
    rank->alive_ns = EPOCH + RS_SECOND;
    return rank;
}

static struct rs_job read_back(const char *data, size_t length)
{
    struct rs_job job = {0};
    struct rs_error error;
    struct rs_read_options options = {0};
    struct rs_document document = {"trace.rsc", rs_input_from_memory(data, length), &options, &job};
    assert_true(rs_reader_rsc.read(&document, &error));
    rs_input_close(document.input);
    return job;
}

static bool same_record(const struct rs_rank *a, size_t in_a, const struct rs_rank *b, size_t in_b)
{
    const struct rs_rank *ranks[] = {a, b};
    const struct rs_op *ops[] = {&a->ops.items[in_a], &b->ops.items[in_b]};
    struct rs_out lines[2] = {0};
    for (int i = 0; i < 2; i++) {
        struct rs_detail detail = rs_op_detail(ranks[i], ops[i]);
        rs_ndjson_put_op(&lines[i],
                         &(struct rs_op_record){&ranks[i]->who, rs_op_membership(ranks[i], ops[i]), ops[i], &detail});
    }
    bool same = strcmp(rs_out_text(&lines[0]), rs_out_text(&lines[1])) == 0;
    rs_out_free(&lines[0]);
    rs_out_free(&lines[1]);
    return same;
}

/* Every operation read is one that was written, in order, and at most `may_lose` are missing. */
static void assert_subsequence(const struct rs_rank *written, const struct rs_rank *read, size_t may_lose)
{
    assert_in_range(written->ops.count - read->ops.count, 0, may_lose);
    size_t skipped = 0;
    for (size_t i = 0; i < read->ops.count; i++) {
        if (!same_record(written, i + skipped, read, i)) {
            assert_int_equal(skipped, 0);
            skipped = written->ops.count - read->ops.count;
            assert_true(same_record(written, i + skipped, read, i));
        }
    }
}

UNIT_TEST(crc_matches_the_published_check_value)
{
    assert_int_equal(rs_crc32c("123456789", 9), 0xe3069283);
    assert_int_equal(rs_crc32c_portable("123456789", 9), 0xe3069283);
}

UNIT_TEST(numbers_of_every_length_survive)
{
    struct rs_out out = {0};
    for (int bits = 0; bits < 64; bits++) {
        rs_wire_put(&out, (UINT64_C(1) << bits) - 1);
        rs_wire_put(&out, UINT64_C(1) << bits);
    }
    struct rs_wire wire = {out.data, out.data + out.length};
    for (int bits = 0; bits < 64; bits++) {
        assert_int_equal(rs_wire_get(&wire), (UINT64_C(1) << bits) - 1);
        assert_int_equal(rs_wire_get(&wire), UINT64_C(1) << bits);
    }
    assert_false(wire.broken);
    rs_wire_get(&wire);
    assert_true(wire.broken);
    rs_out_free(&out);
}

UNIT_TEST(operations_survive_with_few_shapes_and_with_too_many)
{
    for (uint64_t sizes = 1; sizes < RS_MAX_BYTES; sizes <<= 20) {
        struct rs_rank *rank = random_rank(3000, sizes);
        struct rs_out out = {0};
        rs_put_rsc_stream(&out, rank, 0);
        struct rs_job job = read_back(out.data, out.length);
        assert_int_equal(job.notes.count, 0);
        assert_int_equal(job.ranks.items[0]->alive_ns, rank->alive_ns);
        assert_subsequence(rank, job.ranks.items[0], 0);
        rs_job_free(&job);
        rs_out_free(&out);
        rs_rank_free(rank);
    }
}

static void assert_damage_is_contained(const struct rs_rank *rank, const char *data, size_t length)
{
    struct rs_job job = read_back(data, length);
    const struct rs_rank *read = job.ranks.items[0];
    assert_int_not_equal(job.notes.count, 0);
    assert_subsequence(rank, read, OPS_PER_BLOCK);
    rs_job_free(&job);
}

UNIT_TEST(a_flipped_or_missing_byte_costs_one_block_and_is_reported)
{
    struct rs_rank *rank = random_rank(2 * OPS_PER_BLOCK + 10, 4);
    struct rs_out out = {0};
    rs_put_rsc_stream(&out, rank, 0);
    char *copy = rs_alloc(out.length, 1);
    for (size_t at = 0; at < out.length; at += 1 + random_below(at < 500 ? 16 : 400)) {
        memcpy(copy, out.data, out.length);
        copy[at] ^= (char)(1 << random_below(8));
        assert_damage_is_contained(rank, copy, out.length);
        memcpy(copy + at, out.data + at + 1, out.length - at - 1);
        assert_damage_is_contained(rank, copy, out.length - 1);
    }
    free(copy);
    rs_out_free(&out);
    rs_rank_free(rank);
}

UNIT_TEST(a_lost_list_of_operations_in_flight_leaves_none_stuck)
{
    struct rs_op op = RS_BLANK_OP;
    op.enqueue_ns = EPOCH;
    op.state = RS_STATE_ENQUEUED;
    struct rs_out out = {0};
    rs_rsc_put_in_flight(&out, 0, (struct rs_op_batch){&op, 1});
    struct rs_job job = read_back(out.data, out.length);
    assert_int_equal(job.ranks.items[0]->ops.items[0].state, RS_STATE_ENQUEUED);
    rs_job_free(&job);

    rs_rsc_put_in_flight(&out, 0, (struct rs_op_batch){0});
    out.data[out.length - 1] ^= 1;
    op.state = RS_STATE_DONE;
    rs_rsc_put_ops(&out, 0, (struct rs_op_batch){&op, 1});
    job = read_back(out.data, out.length);
    assert_int_equal(job.ranks.items[0]->ops.count, 1);
    assert_int_equal(job.ranks.items[0]->ops.items[0].state, RS_STATE_DONE);
    rs_job_free(&job);
    rs_out_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crc_matches_the_published_check_value),
        cmocka_unit_test(numbers_of_every_length_survive),
        cmocka_unit_test(operations_survive_with_few_shapes_and_with_too_many),
        cmocka_unit_test(a_flipped_or_missing_byte_costs_one_block_and_is_reported),
        cmocka_unit_test(a_lost_list_of_operations_in_flight_leaves_none_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
