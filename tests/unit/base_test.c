/* The small general pieces. */
#include "unit.h"

#include "base/intern.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "format/control.h"
#include "format/names.h"
#include "format/rank_list.h"

UNIT_TEST(quantities_parse_as_people_type_them)
{
    int64_t value = 0;
    assert_true(rs_parse_duration("1.5s", &value) && value == 1500 * RS_MS);
    assert_true(rs_parse_duration("2 min", &value) && value == 120 * RS_SECOND);
    assert_true(rs_parse_duration("60", &value) && value == 60 * RS_SECOND);
    assert_true(rs_parse_size("64k", &value) && value == 64 * RS_KIB);
    const char *const nonsense[] = {"", "s", "-1s", "1.2.3", "1 parsec", "99999999999999999999d"};
    for (size_t i = 0; i < RS_COUNT_OF(nonsense); i++) {
        assert_false(rs_parse_duration(nonsense[i], &value));
    }
}

UNIT_TEST(quantities_show_three_digits)
{
    assert_string_equal(rs_show_duration(80340000).text, "80.3 ms");
    assert_string_equal(rs_show_duration(-999).text, "-999 ns");
    assert_string_equal(rs_show_bytes(4 * RS_MIB).text, "4 MiB");
    assert_string_equal(rs_show_count(-1234567).text, "-1,234,567");
}

UNIT_TEST(text_cannot_steer_a_terminal_or_close_a_script)
{
    const char *hostile = "a\x1b[2J\xc2\x9b\xff</script>\"\xc3\xa9";
    struct rs_out out = {0};
    rs_put_printable(&out, hostile);
    assert_string_equal(rs_out_text(&out), "a?[2J?\?</script>\"\xc3\xa9");
    out.length = 0;
    rs_put_json_string(&out, hostile);
    assert_string_equal(rs_out_text(&out), "\"a\\u001b[2J\\u009b\\ufffd\\u003c/script>\\\"\xc3\xa9\"");
    rs_out_free(&out);
}

UNIT_TEST(decimals_round_and_drop_trailing_zeros)
{
    const double values[] = {1.5, -0.0004, 0.0306, 2.9996, -12};
    struct rs_out out = {0};
    for (size_t i = 0; i < RS_COUNT_OF(values); i++) {
        rs_put_decimal(&out, values[i], 3);
        rs_put_char(&out, ' ');
    }
    assert_string_equal(rs_out_text(&out), "1.5 0 0.031 3 -12 ");
    rs_out_free(&out);
}

UNIT_TEST(a_sweep_leaves_the_spared_and_the_kept_strings_where_they_are)
{
    const char *spared = rs_intern("spared");
    size_t count = rs_intern_count();
    rs_intern("forgotten");
    const char *kept = rs_intern("kept");
    rs_intern_keep(kept);
    rs_intern_sweep(count);
    assert_false(rs_intern_sweep_is_due());
    assert_ptr_equal(rs_intern("spared"), spared);
    assert_ptr_equal(rs_intern("kept"), kept);
    assert_int_equal(rs_intern_count(), count + 1);
    rs_intern_sweep(count);
    assert_int_equal(rs_intern_count(), count);
}

UNIT_TEST(names_are_one_however_they_are_spelt)
{
    assert_int_equal(rs_name_id(RS_NAMES_OP, "AlltoAll"), RS_OP_ALL_TO_ALL);
    assert_int_equal(rs_name_id(RS_NAMES_DTYPE, "ncclFloat8e4m3"), RS_DTYPE_FLOAT8_E4M3);
    assert_int_equal(rs_name_id(RS_NAMES_DTYPE, "c10::Half"), RS_DTYPE_FLOAT16);
    assert_int_equal(rs_name_id(RS_NAMES_ALGO, "Unknown"), RS_ALGO_UNKNOWN);
    assert_string_equal(rs_op_kind_name(rs_name_id(RS_NAMES_OP, "PutSignal")), "PutSignal");
}

UNIT_TEST(rank_lists_are_ranges_with_commas)
{
    assert_true(rs_rank_list_has("0-3,8", 8) && rs_rank_list_has("0-3,8", 2) && !rs_rank_list_has("0-3,8", 4));
    assert_true(rs_rank_list_is_valid("0 - 3, 8") && rs_rank_list_has("0 - 3, 8", 8));
    const char *const nonsense[] = {"", "1,", "1, ", "1 2", "3-1", "1-", "-1", "a"};
    for (size_t i = 0; i < RS_COUNT_OF(nonsense); i++) {
        assert_false(rs_rank_list_is_valid(nonsense[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_parse_as_people_type_them),
        cmocka_unit_test(quantities_show_three_digits),
        cmocka_unit_test(text_cannot_steer_a_terminal_or_close_a_script),
        cmocka_unit_test(decimals_round_and_drop_trailing_zeros),
        cmocka_unit_test(a_sweep_leaves_the_spared_and_the_kept_strings_where_they_are),
        cmocka_unit_test(names_are_one_however_they_are_spelt),
        cmocka_unit_test(rank_lists_are_ranges_with_commas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
