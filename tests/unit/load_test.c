/* Parts of loading and of stats that no command shows by itself. */
#include "unit.h"

#include "analyse/stats_quantiles.h"
#include "assemble/moment.h"
#include "base/hash.h"
#include "read/ndjson/reader.h"

static int64_t feed_text(struct rs_ndjson_feed *feed, struct rs_job *job, const char *text)
{
    int64_t invalid = rs_ndjson_feed_lines(feed, text, strlen(text));
    rs_ndjson_feed_settle(feed);
    rs_job_seal(job);
    return invalid;
}

UNIT_TEST(a_job_may_be_sealed_between_lines)
{
    struct rs_job job = {0};
    struct rs_ndjson_feed *feed = rs_ndjson_feed_new(&job);
    assert_int_equal(feed_text(feed, &job, "{\"rank\":1,\"op\":\"barrier\",\"seq\":0,\"start_ns\":5}\n"), 0);
    assert_int_equal(job.ranks.items[0]->ops.items[0].state, RS_STATE_STARTED);
    assert_int_equal(feed_text(feed, &job, "{\"rank\" 3}\n{\"type\":\"alive\",\"rank\":0,\"ns\":6}\n"), 1);
    assert_int_equal(feed_text(feed, &job, "{\"rank\":1,\"op\":\"barrier\",\"seq\":0,\"start_ns\":5,\"end_ns\":9}\n"),
                     0);
    assert_int_equal(job.op_count, 1);
    assert_int_equal(job.ranks.items[0]->alive_ns, 6);
    assert_int_equal(job.ranks.items[1]->ops.items[0].end_ns, 9);
    rs_ndjson_feed_free(feed);
    rs_job_free(&job);
}

UNIT_TEST(one_moment_in_every_spelling)
{
    const char *const spellings[] = {
        "1766630000.5",
        "1766630000500",
        "1766630000500000",
        "1766630000500000000",
        "2025-12-25T02:33:20.5",
        "2025-12-25 02:33:20.500 UTC",
        "2025-12-24T18:33:20.5-0800",
        "+1.5s",
        "1500ms",
        "-8.5",
    };
    const struct rs_span run = {1766629999 * RS_SECOND, 1766630009 * RS_SECOND};
    for (size_t i = 0; i < RS_COUNT_OF(spellings); i++) {
        struct rs_moment moment;
        struct rs_error error;
        assert_true(rs_moment_parse(spellings[i], &moment, &error));
        assert_int_equal(rs_moment_resolve(moment, run), 1766630000500 * RS_MS);
    }
}

UNIT_TEST(counted_percentiles_are_within_a_hundredth)
{
    struct rs_quantiles kept = {0};
    struct rs_quantiles counted = {0};
    for (uint64_t i = 0; i < 20000; i++) {
        int64_t value = (int64_t)(rs_hash_mix(1, i) >> (20 + i % 44));
        rs_quantiles_add(&kept, value, false);
        rs_quantiles_add(&counted, value, true);
    }
    assert_int_equal(counted.values.count, 0);
    for (int percent = 1; percent <= 100; percent++) {
        int64_t exact = rs_quantiles_at(&kept, percent);
        assert_in_range(rs_quantiles_at(&counted, percent), exact - exact / 100, exact + exact / 100);
    }
    rs_quantiles_free(&kept);
    rs_quantiles_free(&counted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_may_be_sealed_between_lines),
        cmocka_unit_test(one_moment_in_every_spelling),
        cmocka_unit_test(counted_percentiles_are_within_a_hundredth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
