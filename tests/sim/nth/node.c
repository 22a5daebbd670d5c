/* The node, as a local mount runs it. */
#include "cluster/node/node.h"

#include "sim/nth/nth.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_US (3 * TFS_SECOND_US)
#define PATIENCE_US (120 * TFS_SECOND_US)
#define MAX_CATALOG_BYTES TFS_MIB

enum {
    MAX_CPU_SECONDS = 20 /* of one fork; more is a loop that never waits */
};

struct call {
    int (*run)(struct tfs_error *error);
    struct tfs_error *error;
    struct tfs_thread *caller;
    int code;
    bool done;
};

static void run_call(void *context)
{
    struct call *call = context;
    call->code = call->run(call->error);
    call->done = true;
    sim_wake_by(call->caller, 0);
}

int node_call(int (*run)(struct tfs_error *error), struct tfs_error *error)
{
    struct call call = {run, error, .caller = sim_thread()};
    struct tfs_thread *thread = sim_spawn(trial.process, "user", run_call, &call);
    for (int64_t deadline_us = sim.now_us + PATIENCE_US; !call.done; sim_park(deadline_us)) {
        if (sim.now_us >= deadline_us)
            sim_fail("a call hangs");
    }
    sim_join(thread);
    return call.code;
}

void node_must(const char *what, int (*run)(struct tfs_error *error))
{
    struct tfs_error error = {0};
    if (node_call(run, &error) != 0)
        sim_fail("%s fails: %s", what, error.message);
}

static void log_line(void *context, enum tfs_log_level level, const char *line)
{
    (void)context;
    (void)level;
    sim_log("%s", line);
}

static int start(struct tfs_error *error)
{
    struct tfs_runtime_options runtime = {&trial.process->env, 64 * TFS_MIB, 2, "/node",
                                          .log = log_line};
    struct tfs_node_options node = {"/node", TFS_MIB, .timeout_us = TIMEOUT_US,
                                    .manual_upkeep = true};
    TFS_TRY(tfs_runtime_create(&runtime, &trial.runtime, error));
    TFS_TRY(tfs_node_open(trial.runtime, &node, &trial.node, error));
    return tfs_client_create(trial.node, &trial.client, error);
}

void node_start(void)
{
    trial.process = sim_process_create(trial.machine);
    node_must("the start", start);
}

static int stop(struct tfs_error *error)
{
    tfs_client_destroy(trial.client);
    tfs_node_destroy(trial.node);
    if (trial.runtime->stores.used_bytes != 0 || trial.runtime->work.used_bytes != 0)
        return tfs_fail(error, EINVAL, "some of its budgets of memory was never given back");
    tfs_runtime_destroy(trial.runtime);
    return 0;
}

void node_stop(void)
{
    node_must("the stop", stop);
    sim_process_destroy(trial.process);
}

/* LMDB's file is the one thing that a fork shares, so it is put back afterwards. */
int node_fork(void (*rest)(void))
{
    static char saved[MAX_CATALOG_BYTES];
    int file = sim_disk_find(&trial.machine->disk, "/node/catalog/data.mdb")->real_file;
    ssize_t size = pread(file, saved, sizeof saved, 0);
    int status = 0;
    if (size < 0 || (size_t)size == sizeof saved)
        sim_fail("cannot save the catalog");
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS + 1});
        rest();
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        sim_fail("cannot fork: %s", strerror(errno));
    if (ftruncate(file, size) != 0 || pwrite(file, saved, (size_t)size, 0) != size)
        sim_fail("cannot put the catalog back");
    if (WIFSIGNALED(status))
        fprintf(stderr, "it ends with: %s\n", strsignal(WTERMSIG(status)));
    return status;
}
