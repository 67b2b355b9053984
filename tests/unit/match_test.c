#include "analyse/clocks.h"
#include "analyse/robust.h"
#include "base/hash.h"
#include "unit.h"

#define EPOCH (INT64_C(1766630000) * RS_SECOND)

static void add_ranks(struct rs_job *job, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        struct rs_rank *rank = rs_job_add_rank(job);
        rank->who.rank = i;
        rs_rank_join(rank, &(struct rs_membership){.id = "world", .rank = i, .size = count});
    }
}

static struct rs_op *add_op(struct rs_job *job, int32_t slot, uint8_t kind, int64_t seq, int64_t start, int64_t end)
{
    struct rs_op *op = RS_VEC_PUSH(&job->ranks.items[slot]->ops, RS_BLANK_OP);
    op->kind = kind;
    op->seq = seq;
    op->start_ns = EPOCH + start;
    op->end_ns = EPOCH + end;
    return op;
}

static void join(struct rs_job *job, struct rs_match *match)
{
    rs_job_seal(job);
    rs_match_build(match, job);
}

static void release(struct rs_job *job, struct rs_match *match)
{
    rs_match_free(match);
    rs_job_free(job);
}

UNIT_TEST(waiting_is_told_from_transfer_and_suspects_carry_no_blame)
{
    struct rs_job job = {0};
    struct rs_match match;
    add_ranks(&job, 2);
    add_op(&job, 0, RS_OP_ALL_REDUCE, 0, 0, 100);
    add_op(&job, 1, RS_OP_ALL_REDUCE, 0, 5070, 5100);
    add_op(&job, 0, RS_OP_ALL_REDUCE, 1, 200, 300);
    add_op(&job, 1, RS_OP_ALL_REDUCE, 1, 5299, 5300)->flags = RS_FLAG_SUSPECT;
    join(&job, &match);
    assert_int_equal(match.matched, 2);
    assert_int_equal(rs_match_wait(&match, 0, 0), 70);
    assert_int_equal(rs_instance_last(&match, rs_match_instance(&match, 0, 0)), 1);
    assert_int_equal(rs_match_wait(&match, 0, 1), RS_UNKNOWN);
    assert_int_equal(rs_instance_last(&match, rs_match_instance(&match, 0, 1)), RS_UNKNOWN);
    release(&job, &match);
}

UNIT_TEST(sparse_numbers_join_and_repeated_ones_do_not)
{
    const int64_t seqs[] = {0, INT64_MAX, INT64_C(1) << 32};
    struct rs_job job = {0};
    struct rs_match match;
    add_ranks(&job, 2);
    for (int64_t i = 0; i < 6; i++) {
        add_op(&job, (int32_t)i % 2, RS_OP_BARRIER, seqs[i / 2], i * 10, i * 10 + 5);
    }
    add_op(&job, 0, RS_OP_BARRIER, 0, 100, 101);
    join(&job, &match);
    assert_int_equal(match.instances.count, 3);
    assert_int_equal(match.matched, 3);
    assert_int_equal(match.unjoined, 1);
    assert_ptr_equal(rs_match_instance(&match, 0, 1), rs_match_instance(&match, 1, 1));
    release(&job, &match);
}

UNIT_TEST(a_lone_send_joins_a_child_of_a_gather)
{
    struct rs_job job = {0};
    struct rs_match match;
    add_ranks(&job, 2);
    struct rs_child child = rs_blank_child(RS_CHILD_PEER);
    child.direction = RS_DIRECTION_RECV;
    child.peer = 1;
    child.index = 7;
    add_op(&job, 0, RS_OP_GATHER, 0, 0, 100)->detail =
        rs_rank_add_detail(job.ranks.items[0], &(struct rs_detail){.children = &child, .child_count = 1});
    add_op(&job, 1, RS_OP_SEND, 7, 90, 100)->peer = 0;
    join(&job, &match);
    rs_match_list_parts(&match);
    const struct rs_instance *instance = rs_match_instance(&match, 1, 0);
    assert_null(rs_match_instance(&match, 0, 0));
    assert_int_equal(instance->joined, 2);
    assert_int_equal(rs_match_parts(&match, instance)[0].child, 0);
    assert_int_equal(rs_match_wait(&match, 0, 0), 90);
    release(&job, &match);
}

UNIT_TEST(offset_and_drift_are_recovered)
{
    const int64_t ops = 200;
    const int64_t drift_one_in = 20000;
    struct rs_job job = {0};
    struct rs_match match;
    add_ranks(&job, 3);
    for (int64_t i = 0; i < ops; i++) {
        int64_t end = i * RS_SECOND;
        int64_t skewed = end + 5 * RS_SECOND + end / drift_one_in + (i % 50 == 0 ? RS_SECOND / 2 : 0);
        add_op(&job, 0, RS_OP_ALL_REDUCE, i, end - RS_MS, end);
        add_op(&job, 1, RS_OP_ALL_REDUCE, i, skewed - RS_MS, skewed);
    }
    join(&job, &match);
    struct rs_clock *clocks = rs_clocks_fit(&match);
    int64_t last = rs_common_time(&clocks[1], RS_VEC_LAST(&job.ranks.items[1]->ops)->end_ns);
    assert_true(llabs(last - RS_VEC_LAST(&job.ranks.items[0]->ops)->end_ns) < RS_US);
    assert_false(clocks[2].aligned);
    free(clocks);
    release(&job, &match);
}

/* Fits the clocks to a window with four collectives, and gives how far off rank 1's is a minute later. */
static int64_t error_after_fit(struct rs_clock *clocks, int64_t first_second)
{
    const int64_t drift_one_in = 20000;
    struct rs_job job = {0};
    struct rs_match match;
    add_ranks(&job, 2);
    for (int64_t second = first_second; second < first_second + 4; second++) {
        int64_t end = second * RS_SECOND;
        add_op(&job, 0, RS_OP_ALL_REDUCE, second, end - RS_MS, end);
        add_op(&job, 1, RS_OP_ALL_REDUCE, second, end, end + RS_SECOND + end / drift_one_in);
    }
    join(&job, &match);
    rs_clocks_refit(clocks, &match);
    release(&job, &match);
    int64_t later = first_second * RS_SECOND + RS_MINUTE;
    return llabs(rs_common_time(&clocks[1], EPOCH + later + RS_SECOND + later / drift_one_in) - (EPOCH + later));
}

UNIT_TEST(a_drift_that_one_window_cannot_show_is_taken_from_two)
{
    struct rs_clock clocks[2] = {0};
    assert_true(error_after_fit(clocks, 0) > RS_MS);
    assert_true(error_after_fit(clocks, 10) < RS_US);
}

UNIT_TEST(quantiles_are_those_of_the_sorted_values)
{
    enum {
        MOST = 40
    };
    for (size_t count = 1; count <= MOST; count++) {
        for (uint64_t distinct = 1; distinct <= MOST; distinct += 3) {
            double values[MOST];
            for (size_t i = 0; i < count; i++) {
                values[i] = (double)(rs_hash_mix(count << 8, i) % distinct);
            }
            double median = rs_median(values, count);
            size_t below = 0;
            size_t up_to = 0;
            for (size_t i = 0; i < count; i++) {
                below += values[i] < median;
                up_to += values[i] <= median;
            }
            assert_in_range((count - 1) / 2, below, up_to - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiting_is_told_from_transfer_and_suspects_carry_no_blame),
        cmocka_unit_test(sparse_numbers_join_and_repeated_ones_do_not),
        cmocka_unit_test(a_lone_send_joins_a_child_of_a_gather),
        cmocka_unit_test(offset_and_drift_are_recovered),
        cmocka_unit_test(a_drift_that_one_window_cannot_show_is_taken_from_two),
        cmocka_unit_test(quantiles_are_those_of_the_sorted_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
