#include "fs/process/marks.h"
#include "support/unit.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* A caller whose process is given, and not read from /proc. */
static struct tfs_caller known_as(struct tfs_process process)
{
    return (struct tfs_caller){.examined = true, .process = process};
}

static void *find_process(void *process)
{
    struct tfs_caller caller = {.thread = gettid()};
    *(struct tfs_process *)process = tfs_caller_process(&caller);
    return NULL;
}

TEST(all_threads_are_one_process)
{
    struct tfs_process first;
    struct tfs_process second;
    pthread_t thread;
    find_process(&first);
    assert_int_equal(pthread_create(&thread, NULL, find_process, &second), 0);
    pthread_join(thread, NULL);
    assert_int_equal(first.id, getpid());
    assert_true(tfs_process_equal(first, second));
}

TEST(a_reused_process_id_inherits_no_mark)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    struct tfs_marks *marks = NULL;
    struct tfs_caller earlier = known_as((struct tfs_process){getpid(), 10});
    struct tfs_caller later = known_as((struct tfs_process){getpid(), 11});
    OK(tfs_marks_create(&env, &marks, &error));
    tfs_mark_set(marks, &earlier, TFS_MARK_READ, 7, 42);
    assert_int_equal(tfs_mark_get(marks, &earlier, TFS_MARK_READ, 7), 42);
    assert_int_equal(tfs_mark_get(marks, &earlier, TFS_MARK_HIDDEN, 7), 0);
    assert_int_equal(tfs_mark_get(marks, &later, TFS_MARK_READ, 7), 0);
    tfs_mark_set(marks, &earlier, TFS_MARK_READ, 7, 0);
    assert_int_equal(tfs_mark_get(marks, &earlier, TFS_MARK_READ, 7), 0);
    tfs_marks_destroy(marks);
}

TEST(ended_processes_never_push_out_a_live_ones_mark)
{
    pid_t ended = fork();
    if (ended == 0)
        _exit(0);
    assert_int_equal(waitpid(ended, NULL, 0), ended);
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    struct tfs_marks *marks = NULL;
    struct tfs_caller editor = {.thread = getpid()};
    OK(tfs_marks_create(&env, &marks, &error));
    tfs_mark_set(marks, &editor, TFS_MARK_READ, 7, 42);
    for (uint64_t i = 0; i < 3 * (uint64_t)TFS_MAX_MARKS; i++) {
        struct tfs_caller reader = known_as((struct tfs_process){ended, i});
        tfs_mark_set(marks, &reader, TFS_MARK_READ, 7, 43);
    }
    assert_int_equal(tfs_mark_get(marks, &editor, TFS_MARK_READ, 7), 42);
    tfs_marks_destroy(marks);
}

TEST(past_the_bound_the_oldest_mark_goes)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    struct tfs_marks *marks = NULL;
    struct tfs_caller caller = {.thread = getpid()};
    OK(tfs_marks_create(&env, &marks, &error));
    for (uint64_t subject = 0; subject <= TFS_MAX_MARKS; subject++)
        tfs_mark_set(marks, &caller, TFS_MARK_HIDDEN, subject, 1);
    assert_int_equal(tfs_mark_get(marks, &caller, TFS_MARK_HIDDEN, 0), 0);
    assert_int_equal(tfs_mark_get(marks, &caller, TFS_MARK_HIDDEN, 1), 1);
    assert_int_equal(tfs_mark_get(marks, &caller, TFS_MARK_HIDDEN, TFS_MAX_MARKS), 1);
    tfs_marks_destroy(marks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_threads_are_one_process),
        cmocka_unit_test(a_reused_process_id_inherits_no_mark),
        cmocka_unit_test(ended_processes_never_push_out_a_live_ones_mark),
        cmocka_unit_test(past_the_bound_the_oldest_mark_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
