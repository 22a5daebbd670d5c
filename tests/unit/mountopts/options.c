#include "mountopts/options.h"
#include "support/unit.h"

TEST(defaults_are_those_of_the_manual)
{
    struct tfs_options options;
    tfs_options_init(&options);
    assert_int_equal(options.memory_bytes, 512 << 20);
    assert_int_equal(options.flush_bytes, 32 << 20);
    assert_null(options.log_path);
    assert_false(options.allow_other);
    assert_int_equal(options.fuse.size, 0);
    tfs_options_destroy(&options);
}

TEST(later_values_win_and_libfuse_gets_only_its_own)
{
    struct tfs_error error;
    struct tfs_options options;
    tfs_options_init(&options);
    OK(tfs_options_parse(&options, "rw,memory=1g,,log=a,flush_size=64K,dev,suid", &error));
    OK(tfs_options_parse(&options, "memory=2G,log=b\\,c=d,allow_other,fsname=x\\,y", &error));
    assert_int_equal(options.memory_bytes, 2ULL << 30);
    assert_int_equal(options.flush_bytes, 65536);
    assert_string_equal(options.log_path, "b,c=d");
    assert_true(options.allow_other);
    assert_string_equal(options.fuse.data, "rw,dev,suid,allow_other,fsname=x\\,y");
    tfs_options_destroy(&options);
}

TEST(a_bad_option_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"ro,colour=red", "unknown option \"colour\""},
        {"memory=lots", "option memory: \"lots\" is not a size"},
        {"memory=1K", "option memory: 1K is too small"},
        {"memory=99999999999T", "option memory"},
        {"flush_size", "option flush_size needs a value"},
        {"log=", "option log needs a value"},
        {"ro=1", "option ro takes no value"},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        struct tfs_error error;
        struct tfs_options options;
        tfs_options_init(&options);
        REFUSED(tfs_options_parse(&options, cases[i][0], &error), EINVAL, cases[i][1]);
        tfs_options_destroy(&options);
    }
}

TEST(help_gives_values_and_defaults)
{
    struct tfs_buffer help = {0};
    tfs_options_help(&help);
    assert_non_null(strstr(help.data, "  memory=SIZE  "));
    assert_non_null(strstr(help.data, "(default 512M)\n"));
    assert_non_null(strstr(help.data, "  ro, rw  "));
    tfs_buffer_destroy(&help);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_those_of_the_manual),
        cmocka_unit_test(later_values_win_and_libfuse_gets_only_its_own),
        cmocka_unit_test(a_bad_option_is_refused_by_name),
        cmocka_unit_test(help_gives_values_and_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
