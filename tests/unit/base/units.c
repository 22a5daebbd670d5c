#include "base/units.h"

#include "support/unit.h"

TEST(sizes_are_powers_of_1024)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {"0", 0}, {"4096", 4096}, {"64K", 65536}, {"512m", 536870912}, {"2T", 2199023255552}};
    static const char *const bad[] = {"",    "K",   "-1",       "1.5G",
                                      "1 K", "1KB", "8388608T", "99999999999999999999"};
    uint64_t bytes;
    for (size_t i = 0; i < TFS_COUNT(good); i++) {
        assert_true(tfs_size_parse(tfs_slice_of(good[i].text), &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < TFS_COUNT(bad); i++)
        assert_false(tfs_size_parse(tfs_slice_of(bad[i]), &bytes));
}

TEST(durations_need_a_unit_and_print_in_the_largest_exact_one)
{
    static const struct {
        const char *text;
        int64_t us;
        const char *printed;
    } good[] = {{"0", 0, "0s"},
                {"1500ms", 1500000, "1500ms"},
                {"90s", 90000000, "90s"},
                {"120m", 7200000000, "2h"},
                {"2w", 1209600000000, "14d"}};
    static const char *const bad[] = {"", "5", "s", "-5s", "1h30m", "5y", "99999999999w"};
    int64_t us;
    for (size_t i = 0; i < TFS_COUNT(good); i++) {
        struct tfs_buffer text = {0};
        assert_true(tfs_duration_parse(tfs_slice_of(good[i].text), &us));
        assert_int_equal(us, good[i].us);
        tfs_duration_format(&text, us);
        assert_string_equal(text.data, good[i].printed);
        tfs_buffer_destroy(&text);
    }
    for (size_t i = 0; i < TFS_COUNT(bad); i++)
        assert_false(tfs_duration_parse(tfs_slice_of(bad[i]), &us));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(durations_need_a_unit_and_print_in_the_largest_exact_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
