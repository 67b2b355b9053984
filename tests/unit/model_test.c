/* The model: ordering, merging, sealing and selecting. */
#include "unit.h"

#include "base/hash.h"
#include "model/job.h"
#include "model/supersede.h"

static struct rs_rank *add_rank(struct rs_job *job, int32_t number)
{
    struct rs_rank *rank = rs_job_add_rank(job);
    rank->who.rank = number;
    return rank;
}

static uint32_t join(struct rs_rank *rank, const char *id, int32_t place, int32_t size)
{
    return rs_rank_join(rank, &(struct rs_membership){.id = id, .rank = place, .size = size});
}

static struct rs_op *add_op(struct rs_rank *rank, uint32_t comm, int64_t seq, int64_t start_ns)
{
    struct rs_op *op = RS_VEC_PUSH(&rank->ops, RS_BLANK_OP);
    op->kind = RS_OP_ALL_GATHER;
    op->comm = comm;
    op->seq = seq;
    op->start_ns = start_ns;
    op->end_ns = start_ns + 1;
    return op;
}

static uint32_t add_child(struct rs_rank *rank, int32_t peer)
{
    struct rs_child child = rs_blank_child(RS_CHILD_PEER);
    child.peer = peer;
    return rs_rank_add_detail(rank, &(struct rs_detail){&child, 1});
}

static int32_t child_of(const struct rs_rank *rank, size_t op)
{
    return rs_op_detail(rank, &rank->ops.items[op]).children[0].peer;
}

UNIT_TEST(sorting_is_stable)
{
    struct rs_job job = {0};
    struct rs_rank *rank = add_rank(&job, 0);
    uint32_t comm = join(rank, "a", 0, 1);
    for (int64_t seq = 0; seq < 1000; seq++) {
        add_op(rank, comm, seq, (int64_t)(rs_hash_mix(1, seq) % 50));
    }
    rs_job_seal(&job);
    for (const struct rs_op *op = rank->ops.items + 1; op < rank->ops.items + 1000; op++) {
        assert_true(op[-1].start_ns < op->start_ns || (op[-1].start_ns == op->start_ns && op[-1].seq < op->seq));
    }
    assert_int_equal(job.op_count, 1000);
    assert_int_equal(job.first_ns, 0);
    assert_int_equal(job.last_ns, 50);
    rs_job_free(&job);
}

UNIT_TEST(copying_keeps_communicators_and_details_straight)
{
    struct rs_rank *first = rs_rank_new();
    struct rs_rank *second = rs_rank_new();
    add_op(first, join(first, "a", 0, RS_UNKNOWN), 0, 0)->detail = add_child(first, 1);
    add_op(second, join(second, "b", 0, 2), 0, 1)->detail = add_child(second, 2);
    add_op(second, join(second, "a", 0, 4), 1, 2)->detail = add_child(second, 3);
    rs_rank_copy_ops(first, second);
    rs_rank_free(second);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(child_of(first, i), i + 1);
        assert_int_equal(rs_op_membership(first, &first->ops.items[i])->size, i == 1 ? 2 : 4);
    }
    rs_rank_free(first);
}

UNIT_TEST(each_of_many_communicators_is_joined_once)
{
    struct rs_rank *rank = rs_rank_new();
    for (uint32_t i = 0; i < 2000; i++) {
        char *id = rs_format("%u", i % 1000);
        assert_int_equal(join(rank, i % 1000 == 0 ? NULL : id, 0, 1), i % 1000);
        free(id);
    }
    rs_rank_free(rank);
}

UNIT_TEST(absent_members_are_named_by_a_roster_or_by_the_world)
{
    struct rs_job job = {0};
    struct rs_rank *three = add_rank(&job, 3);
    join(three, "pair", RS_UNKNOWN, RS_UNKNOWN);
    join(three, "world", 3, 4);
    join(add_rank(&job, 0), "world", 0, 4);
    rs_job_add_roster(&job, "pair", (int32_t[]){2, 3}, 2);
    rs_job_add_roster(&job, "pair", (int32_t[]){0, 1}, 2);
    rs_job_seal(&job);
    const struct rs_comm *pair = &job.comms.items[three->comms.items[0].comm];
    const struct rs_comm *world = &job.comms.items[three->comms.items[1].comm];
    assert_int_equal(job.world_size, 4);
    assert_int_equal(pair->members[0].rank, 2);
    assert_int_equal(pair->members[0].slot, RS_UNKNOWN);
    assert_int_equal(pair->members[1].slot, rs_job_slot(&job, 3));
    assert_int_equal(world->members[1].rank, 1);
    assert_int_equal(rs_comm_member(world, 4).rank, RS_UNKNOWN);
    rs_job_free(&job);
}

UNIT_TEST(a_selection_tells_left_out_from_absent)
{
    struct rs_job job = {0};
    join(add_rank(&job, 1), "odd", 0, 3);
    join(add_rank(&job, 5), "odd", 2, 3);
    rs_job_seal(&job);
    struct rs_selection selection = {0};
    struct rs_error error;
    assert_true(rs_selection_parse_ranks(&selection, "0-1, 3", &error));
    rs_job_select(&job, &selection);
    const struct rs_comm *comm = job.comms.items;
    assert_int_equal(job.ranks.count, 1);
    assert_int_equal(job.world_size, 6);
    assert_int_equal(comm->members[2].rank, 5);
    assert_true(rs_job_left_out(&job, 5));
    assert_false(rs_job_left_out(&job, 3));
    assert_false(rs_job_left_out(&job, comm->members[1].rank));
    assert_int_equal(comm->left_out, 1);
    rs_job_free(&job);
}

UNIT_TEST(bad_lists_of_ranks_are_refused)
{
    const char *const lists[] = {"", ",", "1,", "-1", "2-1", "1-", "a", "1 2", "1048576", "99999999999999999999"};
    for (size_t i = 0; i < RS_COUNT_OF(lists); i++) {
        struct rs_selection selection = {0};
        struct rs_error error;
        assert_false(rs_selection_parse_ranks(&selection, lists[i], &error));
    }
}

UNIT_TEST(a_cut_in_time_takes_the_ending_with_it)
{
    struct rs_rank *rank = rs_rank_new();
    for (int32_t i = 0; i < 4; i++) {
        add_op(rank, join(rank, "a", 0, 1), i, 10 * i)->detail = add_child(rank, i);
    }
    RS_VEC_PUSH(&rank->gaps, (struct rs_gap){1, 2, 5});
    RS_VEC_PUSH(&rank->gaps, (struct rs_gap){9, 11, 7});
    rank->exit_ns = 40;
    rs_selection_cut(&(struct rs_selection){true, true, 10, 20}, rank);
    assert_int_equal(rank->ops.count, 2);
    assert_int_equal(rank->children.count, 2);
    assert_int_equal(child_of(rank, 1), 2);
    assert_int_equal(rs_rank_dropped(rank), 7);
    assert_int_equal(rank->alive_ns, 20);
    assert_int_equal(rank->exit_ns, RS_NO_TIME);
    rs_rank_free(rank);
}

UNIT_TEST(sizes_are_inferred_only_when_no_rank_is_absent)
{
    for (int32_t world_size = 2; world_size <= 3; world_size++) {
        struct rs_job job = {0};
        struct rs_op *op = NULL;
        for (int32_t i = 0; i < 2; i++) {
            struct rs_rank *rank = add_rank(&job, i);
            rank->who.world_size = world_size;
            op = add_op(rank, join(rank, "a", i, RS_UNKNOWN), 0, 0);
            op->bytes = 100;
            op->flags = RS_FLAG_BYTES_PER_RANK;
        }
        rs_job_seal(&job);
        rs_job_infer_comm_sizes(&job);
        rs_job_seal(&job);
        rs_job_seal(&job);
        assert_int_equal(op->bytes, world_size == 2 ? 200 : 100);
        rs_job_free(&job);
    }
}

UNIT_TEST(the_furthest_record_stands_in_any_order)
{
    const uint8_t states[] = {RS_STATE_STARTED, RS_STATE_ENQUEUED, RS_STATE_DONE, RS_STATE_STARTED};
    struct rs_rank *rank = rs_rank_new();
    for (size_t i = 0; i < RS_COUNT_OF(states); i++) {
        add_op(rank, join(rank, "a", 0, 1), (int64_t)i / 2, 0)->state = states[i];
    }
    rs_rank_drop_superseded(rank);
    assert_int_equal(rank->ops.count, 2);
    assert_int_equal(rank->ops.items[0].state, RS_STATE_STARTED);
    assert_int_equal(rank->ops.items[1].state, RS_STATE_DONE);
    rs_rank_free(rank);
}

UNIT_TEST(an_operation_without_a_number_is_overtaken_only_by_a_later_one)
{
    const int64_t finished_seq = 2;
    const int64_t seqs[] = {1, RS_UNKNOWN, finished_seq, RS_UNKNOWN};
    struct rs_rank *rank = rs_rank_new();
    for (size_t i = 0; i < RS_COUNT_OF(seqs); i++) {
        struct rs_op *op = add_op(rank, join(rank, "a", 0, 1), seqs[i], (int64_t)i);
        op->enqueue_ns = op->start_ns;
        op->state = seqs[i] == finished_seq ? RS_STATE_DONE : RS_STATE_STARTED;
    }
    rs_rank_drop_overtaken(rank);
    assert_int_equal(rank->ops.count, 2);
    assert_int_equal(rank->ops.items[0].seq, finished_seq);
    assert_int_equal(rank->ops.items[1].enqueue_ns, 3);
    rs_rank_free(rank);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable),
        cmocka_unit_test(copying_keeps_communicators_and_details_straight),
        cmocka_unit_test(each_of_many_communicators_is_joined_once),
        cmocka_unit_test(absent_members_are_named_by_a_roster_or_by_the_world),
        cmocka_unit_test(a_selection_tells_left_out_from_absent),
        cmocka_unit_test(bad_lists_of_ranks_are_refused),
        cmocka_unit_test(a_cut_in_time_takes_the_ending_with_it),
        cmocka_unit_test(sizes_are_inferred_only_when_no_rank_is_absent),
        cmocka_unit_test(the_furthest_record_stands_in_any_order),
        cmocka_unit_test(an_operation_without_a_number_is_overtaken_only_by_a_later_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
