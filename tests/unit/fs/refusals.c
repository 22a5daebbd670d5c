#include "fs/refusals.h"
#include "support/unit.h"

#include <stdio.h>

/* 2026-03-01 12:00:07.5 UTC. */
static int64_t fixed_clock(struct tfs_env *env)
{
    (void)env;
    return 1772366407500000;
}

static struct tfs_refusals *create(struct tfs_env *env)
{
    struct tfs_error error;
    struct tfs_refusals *refusals = NULL;
    *env = tfs_env_system();
    env->wall_us = fixed_clock;
    OK(tfs_refusals_create(env, &refusals, &error));
    return refusals;
}

static void expect_text(struct tfs_refusals *refusals, uint64_t table_id, const char *expected)
{
    struct tfs_buffer text = {0};
    assert_int_equal(tfs_refusals_print(refusals, table_id, &text), strlen(expected));
    assert_true(tfs_slice_equal(tfs_buffer_slice(&text), tfs_slice_of(expected)));
    tfs_buffer_destroy(&text);
}

TEST(a_refusal_is_one_escaped_line_in_its_own_table)
{
    struct tfs_env env;
    struct tfs_refusals *refusals = create(&env);
    struct tfs_table table = {.id = 3, .name = "sa\nles"};
    tfs_refusals_add(refusals, &table, NULL, "\"\x1b[2J\xc2\x9b é\xff\" is bad");
    tfs_refusals_add(refusals, NULL, NULL, "elsewhere");
#define LINE "2026-03-01 12:00:07+00 sa\\x0ales: \"\\x1b[2J\\xc2\\x9b é\\xff\" is bad\n"
    expect_text(refusals, 3, LINE);
    expect_text(refusals, 4, "");
    expect_text(refusals, 0, LINE "2026-03-01 12:00:07+00 elsewhere\n");
    tfs_refusals_destroy(refusals);
}

TEST(only_the_newest_lines_are_kept)
{
    struct tfs_env env;
    struct tfs_refusals *refusals = create(&env);
    struct tfs_buffer expected = {0};
    for (int i = 0; i < TFS_MAX_REFUSALS + 5; i++) {
        char message[16];
        snprintf(message, sizeof message, "%d", i);
        tfs_refusals_add(refusals, NULL, NULL, message);
        if (i >= 5)
            tfs_buffer_printf(&expected, "2026-03-01 12:00:07+00 %d\n", i);
    }
    expect_text(refusals, 0, expected.data);
    tfs_buffer_destroy(&expected);
    tfs_refusals_destroy(refusals);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_is_one_escaped_line_in_its_own_table),
        cmocka_unit_test(only_the_newest_lines_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
