#include "base/tasks.h"

#include "support/unit.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ITEMS = 1000,
    BAD_ITEM = 10
};

struct countdown {
    struct tfs_task task;
    struct tfs_tasks *tasks;
    size_t depth;
    size_t ran; /* this task and those below it */
};

static void count_down(struct tfs_task *task)
{
    struct countdown *self = TFS_CONTAINER(task, struct countdown, task);
    struct countdown below = {
        .task.run = count_down, .tasks = self->tasks, .depth = self->depth - 1};
    if (self->depth > 0) {
        tfs_task_submit(self->tasks, &below.task);
        tfs_task_wait(self->tasks, &below.task);
    }
    self->ran = below.ran + 1;
}

TEST(task_may_wait_for_another_however_few_threads_there_are)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    for (size_t threads = 0; threads < 4; threads++) {
        struct countdown top = {.task.run = count_down, .depth = 20};
        OK(tfs_tasks_create(&env, threads, &top.tasks, &error));
        tfs_task_submit(top.tasks, &top.task);
        tfs_task_wait(top.tasks, &top.task);
        assert_true(tfs_task_done(top.tasks, &top.task));
        assert_int_equal(top.ran, 21);
        tfs_tasks_destroy(top.tasks);
    }
}

TEST(cancelled_task_runs_whole_or_not_at_all)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    for (size_t threads = 0; threads < 3; threads++) {
        struct tfs_tasks *tasks;
        OK(tfs_tasks_create(&env, threads, &tasks, &error));
        for (size_t round = 0; round < ITEMS; round++) {
            struct countdown job = {.task.run = count_down, .tasks = tasks, .depth = 2};
            tfs_task_submit(tasks, &job.task);
            bool withdrawn = tfs_task_cancel(tasks, &job.task);
            assert_true(withdrawn || threads > 0);
            assert_int_equal(job.ran, withdrawn ? 0 : 3);
        }
        tfs_tasks_destroy(tasks);
    }
}

static int visit(void *visits, size_t index, struct tfs_error *error)
{
    int *count = (int *)visits + index;
    return ++*count == 2 && index == BAD_ITEM ? tfs_fail(error, EINVAL, "item %zu", index) : 0;
}

TEST(for_each_visits_every_index_once_and_stops_at_a_failure)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    for (size_t threads = 0; threads < 4; threads++) {
        struct tfs_tasks *tasks;
        int visits[ITEMS] = {0};
        OK(tfs_tasks_create(&env, threads, &tasks, &error));
        OK(tfs_tasks_for_each(tasks, ITEMS, SIZE_MAX, visit, visits, &error));
        for (size_t i = 0; i < ITEMS; i++)
            assert_int_equal(visits[i], 1);
        REFUSED(tfs_tasks_for_each(tasks, ITEMS, SIZE_MAX, visit, visits, &error), EINVAL,
                "item 10");
        assert_true(threads > 1 || visits[BAD_ITEM + 1] == 1);
        tfs_tasks_destroy(tasks);
    }
}

static void count_call(void *calls)
{
    atomic_fetch_add((atomic_size_t *)calls, 1);
}

TEST(work_that_is_handed_off_has_run_once_when_the_pool_ends)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    for (size_t threads = 0; threads < 3; threads++) {
        struct tfs_tasks *tasks;
        atomic_size_t calls = 0;
        OK(tfs_tasks_create(&env, threads, &tasks, &error));
        for (size_t round = 0; round < ITEMS; round++)
            tfs_tasks_hand_off(tasks, count_call, &calls);
        tfs_tasks_destroy(tasks);
        assert_int_equal(calls, ITEMS);
    }
}

static void allocate_and_exit(void)
{
    static void *volatile kept;
    alarm(30);
    for (size_t i = 0; i < 20000; i++)
        kept = realloc(kept, 1 + i % 1024);
    _exit(kept == NULL);
}

/* ASan's allocator, unlike the C library's, does not release its locks in a child. */
TEST(child_can_allocate_when_threads_have_just_begun)
{
    struct tfs_env env = tfs_env_system();
    struct tfs_error error;
    for (size_t round = 0; round < 20; round++) {
        struct tfs_tasks *tasks = NULL;
        int status = -1;
        assert_int_equal(tfs_tasks_create(&env, 8, &tasks, &error), 0);
        pid_t child = fork();
        if (child == 0)
            allocate_and_exit();
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        tfs_tasks_destroy(tasks);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(task_may_wait_for_another_however_few_threads_there_are),
        cmocka_unit_test(child_can_allocate_when_threads_have_just_begun),
        cmocka_unit_test(cancelled_task_runs_whole_or_not_at_all),
        cmocka_unit_test(for_each_visits_every_index_once_and_stops_at_a_failure),
        cmocka_unit_test(work_that_is_handed_off_has_run_once_when_the_pool_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
