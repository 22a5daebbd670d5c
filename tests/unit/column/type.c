#include "column/type.h"
#include "support/unit.h"

#include <float.h>
#include <math.h>

static bool adds(struct tfs_type type, int64_t a, int64_t b, int64_t expected)
{
    union tfs_value sum;
    if (!tfs_value_add(type, (union tfs_value){.integer = a}, (union tfs_value){.integer = b},
                       &sum))
        return false;
    assert_int_equal(sum.integer, expected);
    return true;
}

TEST(integer_sums_stop_at_the_range_of_the_type)
{
    const struct {
        struct tfs_type type;
        int64_t least, most;
    } cases[] = {
        {{.kind = TFS_TINYINT}, -128, 127},        {{.kind = TFS_SMALLINT}, -32768, 32767},
        {{.kind = TFS_INT}, INT32_MIN, INT32_MAX}, {{.kind = TFS_BIGINT}, INT64_MIN, INT64_MAX},
        {{TFS_DECIMAL, 4, 2, 0}, -9999, 9999},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        assert_true(adds(cases[i].type, cases[i].most - 1, 1, cases[i].most));
        assert_true(adds(cases[i].type, cases[i].least + 1, -1, cases[i].least));
        assert_false(adds(cases[i].type, cases[i].most, 1, 0));
        assert_false(adds(cases[i].type, cases[i].least, -1, 0));
    }
}

TEST(wide_sums_stop_at_38_digits)
{
    struct tfs_type type = {TFS_DECIMAL, 38, 0, 0};
    union tfs_value most = {.wide = (tfs_int128)10000000000000000000U * 10000000000000000000U - 1};
    union tfs_value sum;
    assert_true(tfs_value_add(type, most, (union tfs_value){.wide = -1}, &sum));
    assert_true(sum.wide == most.wide - 1);
    assert_false(tfs_value_add(type, most, (union tfs_value){.wide = 1}, &sum));
    assert_false(tfs_value_add(type, most, most, &sum));
}

TEST(real_sums_round_to_the_type_and_never_overflow_silently)
{
    struct tfs_type narrow = {.kind = TFS_FLOAT}, wide = {.kind = TFS_DOUBLE};
    union tfs_value sum, one = {.real = 1}, edge = {.real = 16777216};
    union tfs_value most_float = {.real = FLT_MAX}, most = {.real = DBL_MAX};
    assert_true(tfs_value_add(narrow, edge, one, &sum) && sum.real == 16777216);
    assert_true(tfs_value_add(wide, edge, one, &sum) && sum.real == 16777217);
    assert_false(tfs_value_add(narrow, most_float, most_float, &sum));
    assert_false(tfs_value_add(wide, most, most, &sum));
    assert_true(tfs_value_add(wide, (union tfs_value){.real = INFINITY}, one, &sum));
}

TEST(zeros_are_equal_but_not_identical_and_nan_is_last)
{
    struct tfs_datum zero = {.value.real = 0.0}, negative = {.value.real = -0.0};
    union tfs_value nan = {.real = -NAN}, infinity = {.real = INFINITY};
    assert_int_equal(tfs_value_compare(TFS_STORE_REAL, zero.value, negative.value), 0);
    assert_false(tfs_datum_identical(TFS_STORE_REAL, zero, negative));
    assert_true(tfs_value_compare(TFS_STORE_REAL, nan, infinity) > 0);
    assert_int_equal(tfs_value_compare(TFS_STORE_REAL, nan, nan), 0);
}

TEST(impossible_types_fail_the_cursor)
{
    static const char *const inputs[] = {"\x0e", "\x08\x27\x01", "\x08\x05\x06", "\x08\x05",
                                         "\x0c\x81\x80\x80\x80\x10"};
    for (size_t i = 0; i < TFS_COUNT(inputs); i++) {
        struct tfs_cursor cursor = tfs_cursor_of(tfs_slice_of(inputs[i]));
        tfs_type_decode(&cursor);
        assert_true(cursor.failed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_sums_stop_at_the_range_of_the_type),
        cmocka_unit_test(wide_sums_stop_at_38_digits),
        cmocka_unit_test(real_sums_round_to_the_type_and_never_overflow_silently),
        cmocka_unit_test(zeros_are_equal_but_not_identical_and_nan_is_last),
        cmocka_unit_test(impossible_types_fail_the_cursor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
