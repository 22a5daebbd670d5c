#include "fs/view/view.h"
#include "column/scan.h"
#include "support/unit.h"

/* `date -u -d 2026-03-01 +%s` */
#define MARCH_US (1772323200 * TFS_SECOND_US)

static int take(struct tfs_view *view, const char *name, const char *argument,
                struct tfs_error *error)
{
    const struct tfs_view_step *step = tfs_view_find_step(name);
    assert_non_null(step);
    return tfs_view_take_step(view, step, argument, NULL, error);
}

TEST(at_takes_a_version_a_time_or_an_age)
{
    static const struct {
        const char *argument;
        int64_t version;
    } cases[] = {
        {"1772323200000007", MARCH_US + 7},
        {"2026-03-01", MARCH_US},
        {"2026-03-01T00:00:02Z", MARCH_US + 2000000},
        {"2026-03-01 02:00:00.25+02:00", MARCH_US + 250000},
        {"-10m", MARCH_US - 600000000},
        {"-0s", MARCH_US},
        /* These must not pass for "the latest". */
        {"0", 1},
        {"1960-01-01", 1},
        {"-9000w", 1},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        struct tfs_error error;
        struct tfs_view view = {0};
        OK(take(&view, "at", cases[i].argument, &error));
        assert_int_equal(tfs_view_version(&view, MARCH_US), cases[i].version);
    }
}

TEST(a_bad_argument_is_refused_with_what_is_expected)
{
    static const char *const arguments[] = {"soon", "-",          "-5",
                                            "10m",  "2026-13-01", "99999999999999999999"};
    struct tfs_error error;
    for (size_t i = 0; i < TFS_COUNT(arguments); i++)
        REFUSED(take(&(struct tfs_view){0}, "at", arguments[i], &error), EINVAL, "-10m");
    REFUSED(take(&(struct tfs_view){0}, "at", "v=1", &error), EINVAL, "DuckDB");
    REFUSED(take(&(struct tfs_view){0}, "since", "-5m", &error), EINVAL, "a version");
}

TEST(steps_chain_but_none_repeats)
{
    struct tfs_error error;
    struct tfs_view view = {0};
    OK(take(&view, "since", "5", &error));
    assert_true(tfs_view_version(&view, MARCH_US) == TFS_LATEST);
    OK(take(&view, "at", "9", &error));
    assert_int_equal(view.since, 5);
    assert_int_equal(tfs_view_version(&view, MARCH_US), 9);
    assert_int_equal(take(&view, "at", "1", &error), EINVAL);
    assert_int_equal(take(&view, "since", "1", &error), EINVAL);
    assert_null(tfs_view_find_step(".git"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(at_takes_a_version_a_time_or_an_age),
        cmocka_unit_test(a_bad_argument_is_refused_with_what_is_expected),
        cmocka_unit_test(steps_chain_but_none_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
