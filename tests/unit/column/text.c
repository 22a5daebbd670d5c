#include "column/text.h"
#include "column/text/clean.h"
#include "support/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define TYPE(name) ((struct tfs_type){.kind = TFS_##name})
#define DECIMAL(digits, places) ((struct tfs_type){TFS_DECIMAL, digits, places, 0})
#define VARCHAR(length) ((struct tfs_type){TFS_TEXT, 0, 0, length})

static void expect_printed(struct tfs_type type, union tfs_value value, const char *expected)
{
    struct tfs_buffer out = {0};
    tfs_value_format(&out, type, value);
    tfs_buffer_put_u8(&out, 0);
    assert_string_equal(out.data, expected);
    tfs_buffer_destroy(&out);
}

/* From an allocation of the exact size, so that the sanitizer sees any read past the text. */
static int parse(struct tfs_type type, const char *text, const char *printed,
                 struct tfs_error *error)
{
    size_t size = strlen(text);
    char *exact = malloc(TFS_MAX(size, 1));
    assert_non_null(exact);
    for (size_t i = 0; i < size; i++)
        exact[i] = text[i];
    struct tfs_slice slice = {exact, size};
    struct tfs_arena arena = {0};
    union tfs_value value;
    int code = tfs_value_parse(type, slice, &arena, &value, error);
    if (code == 0 && printed != NULL)
        expect_printed(type, value, printed);
    tfs_arena_destroy(&arena);
    free(exact);
    return code;
}

static union tfs_value value_of(struct tfs_type type, const char *text)
{
    struct tfs_error error;
    union tfs_value value;
    OK(tfs_value_parse(type, tfs_slice_of(text), NULL, &value, &error));
    return value;
}

struct example {
    struct tfs_type type;
    const char *text;
    const char *result;
};

TEST(each_spelling_gives_its_value)
{
    const struct example examples[] = {
        {TYPE(BOOLEAN), "TRUE", "true"},
        {TYPE(BOOLEAN), "t", "true"},
        {TYPE(BOOLEAN), " yes ", "true"},
        {TYPE(BOOLEAN), "1", "true"},
        {TYPE(BOOLEAN), "No", "false"},
        {TYPE(TINYINT), "-128", "-128"},
        {TYPE(SMALLINT), "32767", "32767"},
        {TYPE(INT), "+5", "5"},
        {TYPE(INT), "7.0", "7"},
        {TYPE(INT), "7e0", "7"},
        {TYPE(INT), "1200E-2", "12"},
        {TYPE(INT), "-0", "0"},
        {TYPE(INT), "0e99999999999999999999999", "0"},
        {TYPE(INT), "0000000000000000000000000000000000000000000042", "42"},
        {TYPE(BIGINT), "-9223372036854775808", "-9223372036854775808"},
        {DECIMAL(10, 2), "1.500", "1.50"},
        {DECIMAL(10, 2), " 1.5 ", "1.50"},
        {DECIMAL(10, 2), "-.05", "-0.05"},
        {DECIMAL(10, 2), "99999999.99", "99999999.99"},
        {DECIMAL(38, 38), "-1e-38", "-0.00000000000000000000000000000000000001"},
        {DECIMAL(38, 0), "9.9e37", "99000000000000000000000000000000000000"},
        {TYPE(DOUBLE), "+0.10", "0.1"},
        {TYPE(DOUBLE), "1e5", "100000"},
        {TYPE(DOUBLE), "1e15", "1e+15"},
        {TYPE(DOUBLE), "0.00001", "1e-05"},
        {TYPE(DOUBLE), "4.9e-324", "5e-324"},
        {TYPE(DOUBLE), "-0.0", "-0"},
        {TYPE(DOUBLE), "-NaN", "nan"},
        {TYPE(DOUBLE), "-Infinity", "-inf"},
        {TYPE(FLOAT), "0.1", "0.1"},
        {TYPE(FLOAT), "+inf", "inf"},
        {TYPE(DATE), "2026/03/01", "2026-03-01"},
        {TYPE(DATE), "2026-3-1", "2026-03-01"},
        {TYPE(DATE), "1 Mar 2026", "2026-03-01"},
        {TYPE(DATE), "01-MAR-2026", "2026-03-01"},
        {TYPE(DATE), "March 1, 2026", "2026-03-01"},
        {TYPE(DATE), "01.03.2026", "2026-03-01"},
        {TYPE(DATE), "2000-02-29 00:00:00", "2000-02-29"},
        {TYPE(TIMESTAMP), "2026-03-01", "2026-03-01 00:00:00"},
        {TYPE(TIMESTAMP), "2026-03-01T9:05", "2026-03-01 09:05:00"},
        {TYPE(TIMESTAMP), "1969-12-31 23:59:59.250000000", "1969-12-31 23:59:59.25"},
        {TYPE(TIMESTAMPTZ), "2026-03-01T12:00:00+05:30", "2026-03-01 06:30:00+00"},
        {TYPE(TIMESTAMPTZ), "2026-03-01 23:00:00 -0130", "2026-03-02 00:30:00+00"},
        {TYPE(TIMESTAMPTZ), "2026-03-01 12:00:07.000001Z", "2026-03-01 12:00:07.000001+00"},
        {TYPE(TIMESTAMPTZ), "2026-03-01 12:00:07", "2026-03-01 12:00:07+00"},
        {TYPE(TEXT), " a ", " a "},
        {VARCHAR(3), "é€😀", "é€😀"},
        {TYPE(BINARY), "a\\x00\\x5c\\x41é", "a\\x00\\x5CA\\xC3\\xA9"},
    };
    struct tfs_error error;
    for (size_t i = 0; i < TFS_COUNT(examples); i++)
        OK(parse(examples[i].type, examples[i].text, examples[i].result, &error));
}

TEST(what_does_not_fit_exactly_is_refused_with_its_cause)
{
    const struct example examples[] = {
        {TYPE(BOOLEAN), "2", "\"2\" is not a boolean"},
        {TYPE(TINYINT), "128", "out of range"},
        {TYPE(SMALLINT), "-32769", "out of range"},
        {TYPE(INT), "2147483648", "\"2147483648\" is not an int: it is out of range"},
        {TYPE(INT), "1.5", "fraction"},
        {TYPE(INT), "1e-99999999999999999999", "fraction"},
        {TYPE(INT), "1,234", "ambiguous"},
        {TYPE(INT), "", "is not an int"},
        {TYPE(INT), "-", "is not an int"},
        {TYPE(INT), "1e", "is not an int"},
        {TYPE(INT), "+-1", "is not an int"},
        {TYPE(INT), "1\x1b[0m", "\"1\\x1B[0m\""},
        {TYPE(BIGINT), "18446744073709551617", "out of range"},
        {DECIMAL(10, 2), "1.005", "decimal places"},
        {DECIMAL(10, 2), "-100000000", "out of range"},
        {DECIMAL(10, 2), "12,5x", "\"12,5x\" is not a decimal(10,2)"},
        {DECIMAL(38, 0), "340282366920938463463374607431768211457", "out of range"},
        {TYPE(FLOAT), "1e39", "out of range"},
        {TYPE(DOUBLE), "1e309", "out of range"},
        {TYPE(DOUBLE), "1e-400", "out of range"},
        {TYPE(DOUBLE), "0x10", "is not a double"},
        {TYPE(DOUBLE), "+-1", "is not a double"},
        {TYPE(DOUBLE), "nan(1)", "is not a double"},
        {TYPE(DOUBLE), "3,5", "ambiguous"},
        {TYPE(DATE), "2026-02-30", "no such day"},
        {TYPE(DATE), "1900-02-29", "no such day"},
        {TYPE(DATE), "0000-01-01", "no such day"},
        {TYPE(DATE), "03/04/2026", "ambiguous"},
        {TYPE(DATE), "03-04-2026", "ambiguous"},
        {TYPE(DATE), "01.03.26", "four digits"},
        {TYPE(DATE), "1 Marchy 2026", "is not a date"},
        {TYPE(DATE), "2026-03-01 12:00", "time of day"},
        {TYPE(TIMESTAMP), "2026-03-01T12:00:00+05:30", "timestamptz"},
        {TYPE(TIMESTAMP), "2026-03-01 12:00:00.0000001", "microsecond"},
        {TYPE(TIMESTAMP), "2026-03-01 23:59:60", "no such time"},
        {TYPE(TIMESTAMP), "2026-03-01 13:00 PM", "no such time of day"},
        {TYPE(TIMESTAMPTZ), "9999-12-31 23:00:00-02", "out of range"},
        {TYPE(TIMESTAMPTZ), "0001-01-01 00:00:00+01", "out of range"},
        {VARCHAR(2), "é€😀", "too long"},
        {TYPE(TEXT), "caf\xe9", "\"caf\\xE9\" is not text: it is not UTF-8"},
        {TYPE(TEXT), "overlong \xc0\x80", "UTF-8"},
        {TYPE(TEXT), "overlong \xe0\x9f\xbf", "UTF-8"},
        {TYPE(TEXT), "surrogate \xed\xa0\x80", "UTF-8"},
        {TYPE(TEXT), "too high \xf4\x90\x80\x80", "UTF-8"},
        {TYPE(TEXT), "cut short \xe2\x82", "UTF-8"},
        {TYPE(BINARY), "a\\x4", "backslash"},
    };
    struct tfs_error error;
    for (size_t i = 0; i < TFS_COUNT(examples); i++)
        REFUSED(parse(examples[i].type, examples[i].text, NULL, &error), EINVAL,
                examples[i].result);
}

TEST(a_value_may_fill_its_limit_and_no_more)
{
    struct tfs_error error;
    char *text = calloc(TFS_MAX_VALUE_BYTES + 2, 1);
    assert_non_null(text);
    OK(parse(TYPE(TEXT), memset(text, 'a', TFS_MAX_VALUE_BYTES), NULL, &error));
    text[TFS_MAX_VALUE_BYTES] = 'a';
    REFUSED(parse(TYPE(TEXT), text, NULL, &error), EFBIG,
            "aaa...\" is longer than the limit of 16");
    REFUSED(parse(TYPE(BINARY), text, NULL, &error), EFBIG, "16 MiB");
    free(text);
}

TEST(dates_and_times_agree_with_libc)
{
    uint64_t seed = 1;
    for (int64_t day = TFS_FIRST_DAY; day <= TFS_LAST_DAY;
         day += day > -800 && day < 800 ? 1 : 17) {
        time_t seconds = day * 86400 + (time_t)unit_below(&seed, 86400);
        struct tm parts;
        char text[80];
        strftime(text, sizeof text, "%4Y-%m-%d %T", gmtime_r(&seconds, &parts));
        expect_printed(TYPE(TIMESTAMP), (union tfs_value){.integer = seconds * 1000000}, text);
        assert_int_equal(value_of(TYPE(TIMESTAMP), text).integer, seconds * 1000000);
    }
    assert_int_equal(value_of(TYPE(DATE), "0001-01-01").integer, TFS_FIRST_DAY);
    assert_int_equal(value_of(TYPE(DATE), "9999-12-31").integer, TFS_LAST_DAY);
}

TEST(decimals_of_every_length_and_scale_print_as_they_were_written)
{
    uint64_t seed = 2;
    struct tfs_error error;
    for (int round = 0; round < 50000; round++) {
        unsigned digits = 1 + (unsigned)unit_below(&seed, TFS_MAX_DECIMAL_DIGITS);
        unsigned scale = (unsigned)unit_below(&seed, digits + 1);
        char text[48];
        char *out = stpcpy(stpcpy(text, round % 2 ? "-" : ""), scale == digits ? "0" : "");
        for (unsigned left = digits; left > 0; left--) {
            out = stpcpy(out, left == scale ? "." : "");
            *out++ =
                (char)(left == digits ? '1' + unit_below(&seed, 9) : '0' + unit_below(&seed, 10));
        }
        *out = '\0';
        OK(parse(DECIMAL(digits, scale), text, text, &error));

        int64_t integer = (int64_t)unit_random(&seed) >> unit_below(&seed, 64);
        snprintf(text, sizeof text, "%" PRId64, integer);
        expect_printed(TYPE(BIGINT), (union tfs_value){.integer = integer}, text);
        assert_int_equal(value_of(TYPE(BIGINT), text).integer, integer);
    }
}

TEST(reals_print_briefly_and_read_back_the_same)
{
    uint64_t seed = 3;
    struct tfs_buffer out = {0};
    for (int round = 0; round < 50000; round++) {
        union tfs_value value = {.integer = (int64_t)unit_random(&seed)};
        struct tfs_type type = round % 2 ? TYPE(FLOAT) : TYPE(DOUBLE);
        if (type.kind == TFS_FLOAT)
            value.real = ldexpf((float)(int32_t)value.integer, (int)unit_below(&seed, 270) - 175);
        out.size = 0;
        tfs_value_format(&out, type, value);
        tfs_buffer_put_u8(&out, 0);
        if (!isnan(value.real))
            assert_int_equal(value_of(type, out.data).integer, value.integer);

        /* With up to 15 digits, %g is the shortest form too. */
        char text[40];
        value.real = (double)(value.integer % 1000000000000000 >> unit_below(&seed, 50)) /
                     (double)tfs_powers_of_ten[unit_below(&seed, 12)];
        snprintf(text, sizeof text, "%.15g", value.real);
        expect_printed(TYPE(DOUBLE), value, text);
    }
    tfs_buffer_destroy(&out);
}

static bool clean(struct tfs_type type, struct tfs_slice text, int64_t *out)
{
    if (type.kind == TFS_BOOLEAN)
        return tfs_clean_boolean(text, out);
    if (type.kind == TFS_DATE)
        return tfs_clean_date(text, out);
    if (type.kind == TFS_TIMESTAMP || type.kind == TFS_TIMESTAMPTZ)
        return tfs_clean_timestamp(text, type.kind == TFS_TIMESTAMPTZ, out);
    return tfs_clean_number(text, type.scale, (uint64_t)tfs_number_limit(type), out);
}

TEST(the_fast_paths_accept_only_what_the_plain_ones_read_the_same)
{
    const struct example examples[] = {
        {TYPE(BOOLEAN), "false", NULL},
        {TYPE(TINYINT), "-127", NULL},
        {TYPE(BIGINT), "9223372036854775807", NULL},
        {DECIMAL(6, 2), "-1234.56", NULL},
        {DECIMAL(8, 7), "1.2345678", NULL},
        {DECIMAL(7, 7), "0.123456", NULL},
        {DECIMAL(18, 4), "12345678901234.5678", NULL},
        {TYPE(DATE), "2024-02-29", NULL},
        {TYPE(TIMESTAMP), "2026-12-31 23:59:59.123456", NULL},
        {TYPE(TIMESTAMPTZ), "0001-01-01T00:00:00.5+00", NULL},
    };
    static const char letters[] = "0123456789012349-+.:/ TZe\xff";
    uint64_t seed = 4;
    for (int round = 0; round < 300000; round++) {
        const struct example *example = &examples[unit_below(&seed, TFS_COUNT(examples))];
        char text[64] = {0};
        size_t size = (size_t)(stpcpy(text, example->text) - text);
        size_t changes = unit_below(&seed, 4);
        for (size_t i = 0; i < changes; i++) {
            size_t at = unit_below(&seed, size + 1);
            text[at] = letters[unit_below(&seed, sizeof letters - 1)];
            size = unit_below(&seed, 4) == 0 ? at : TFS_MAX(size, at + 1);
        }
        int64_t quick;
        if (!clean(example->type, (struct tfs_slice){text, size}, &quick)) {
            assert_int_not_equal(changes, 0);
            continue;
        }
        text[size] = '\0';
        assert_int_equal(quick, value_of(example->type, text).integer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_gives_its_value),
        cmocka_unit_test(what_does_not_fit_exactly_is_refused_with_its_cause),
        cmocka_unit_test(a_value_may_fill_its_limit_and_no_more),
        cmocka_unit_test(dates_and_times_agree_with_libc),
        cmocka_unit_test(decimals_of_every_length_and_scale_print_as_they_were_written),
        cmocka_unit_test(reals_print_briefly_and_read_back_the_same),
        cmocka_unit_test(the_fast_paths_accept_only_what_the_plain_ones_read_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
