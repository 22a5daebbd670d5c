#include "sim/cluster/run.h"

#include <stdio.h>
#include <stdlib.h>

#define MEMORY_BYTES (64 * TFS_MIB)
#define STOP_PATIENCE_US (180 * TFS_SECOND_US)

static void log_line(void *context, enum tfs_log_level level, const char *line)
{
    struct life *life = context;
    sim_log("%s", line);
    /* A replica that is given up is soon rebuilt, which would hide why it was. */
    bool explained = (run.disk_failed || run.disk_filled) && strstr(line, "Raft: ") == NULL;
    if (level == TFS_LOG_ERROR && !life->process->dead && !explained)
        sim_fail("an error is logged that no fault explains: %s", line);
    /* Two known limits, in docs/damage.md: they take a restart, once there is room. */
    if (strstr(line, "No space left") != NULL &&
        (life->ready ? strstr(line, "has stopped") != NULL
                     : strstr(line, "cannot be opened") != NULL))
        life->needs_restart = run.disk_failed = true;
}

static bool is_ending(const struct life *life)
{
    return life->stopping || life->process->dead;
}

static bool interrupted(void)
{
    size_t i = run.lives.count - 1;
    while (run.lives.items[i]->process != sim_process())
        i--;
    return is_ending(run.lives.items[i]);
}

static int start(struct life *life, struct tfs_error *error)
{
    const struct host *host = life->host;
    struct tfs_runtime_options runtime = {&life->process->env,          MEMORY_BYTES, sim_below(3),
                                          host->serves ? "/node" : "/", log_line,     life};
    struct tfs_node_options node = run.node_options;
    struct tfs_client_options client = {run.masters, NULL, run.timeout_us, host->follower_reads};
    node.listen = run.local ? NULL : host->machine->address;
    node.interrupted = interrupted;
    TFS_TRY(tfs_runtime_create(&runtime, &life->runtime, error));
    if (host->serves)
        TFS_TRY(tfs_node_open(life->runtime, &node, &life->node, error));
    if (!host->mounts)
        return 0;
    return run.local ? tfs_client_create(life->node, &life->client, error)
                     : tfs_client_connect(life->runtime, &client, &life->client, error);
}

static void serve(struct life *life)
{
    life->ready = true;
    for (size_t i = 0; i < life->host->worker_count; i++)
        life->workers[i] = sim_spawn(life->process, "worker", work, life);
    while (!is_ending(life))
        sim_park(TFS_NO_DEADLINE);
    life->ready = false;
    work_hurry();
    for (size_t i = 0; i < life->host->worker_count; i++) {
        sim_join(life->workers[i]);
        life->workers[i] = NULL;
    }
}

static void live(void *context)
{
    struct life *life = context;
    struct tfs_error error = {0};
    int code = start(life, &error);
    sim_log("%s%s", code == 0 ? "started" : "cannot start: ", code == 0 ? "" : error.message);
    if (!life->process->dead)
        life->host->failure = code == 0 ? (struct tfs_error){0} : error;
    if (code == 0)
        serve(life);
    tfs_client_destroy(life->client);
    tfs_node_destroy(life->node);
    if (life->runtime->stores.used_bytes != 0 || life->runtime->work.used_bytes != 0)
        sim_fail("some of its budgets of memory was never given back");
    tfs_runtime_destroy(life->runtime);
    life->over = true;
    if (life->host->life == life)
        sim_wake_by(life->host->supervisor, 0);
}

static struct life *begin_life(struct host *host)
{
    if (host->wipes) {
        sim_log("%s gets an empty disk", host->machine->name);
        sim_count(SIM_REPLACE_SERVER);
        sim_disk_wipe(&host->machine->disk);
    }
    host->wipes = false;
    struct life *life = sim_allocate(sizeof *life);
    life->host = host;
    life->process = sim_process_create(host->machine);
    life->process->mourner = sim_thread();
    life->thread = sim_spawn(life->process, "main", live, life);
    SIM_PUSH(&run.lives, life);
    return life;
}

static void supervise(void *context)
{
    struct host *host = context;
    while (!host->retired) {
        struct life *life = host->life = begin_life(host);
        while (!life->over && !life->process->dead)
            sim_park(TFS_NO_DEADLINE);
        life->process->mourner = NULL;
        if (life->process->dead && life->process->death == SIM_KILLED && !host->machine->off)
            sim_count(host->serves ? SIM_SERVER_KILL : SIM_CLIENT_KILL);
        sim_wake_by(life->thread, 0);
        host->machine->process = NULL;
        if (host->failure.code != 0)
            host->downtime_us += TFS_SECOND_US;
        sim_sleep(host->downtime_us + sim_spread(TFS_MILLISECOND_US, 300 * TFS_MILLISECOND_US));
        host->downtime_us = 0;
    }
}

static int intercept(void *context, enum sim_call call)
{
    struct host *host = context;
    if (call != SIM_CALL_SYNC || host->syncs_to_live == 0 || --host->syncs_to_live > 0)
        return 0;
    sim_log("an fsync fails");
    run.disk_failed = true;
    return EIO;
}

struct host *host_add(bool serves, bool mounts)
{
    char name[16];
    size_t number = run.host_count++;
    struct host *host = &run.hosts[number];
    snprintf(name, sizeof name, "%s%zu", serves ? "server" : "mount", number);
    *host = (struct host){sim_machine_create(number, name), .serves = serves, .mounts = mounts};
    host->machine->disk.sync_us = sim_spread(200, 20 * TFS_MILLISECOND_US);
    host->machine->disk.intercept = intercept;
    host->machine->disk.context = host;
    host->supervisor = sim_spawn(NULL, "supervisor", supervise, host);
    return host;
}

struct life *host_life(const struct host *host)
{
    struct life *life = host->life;
    return life != NULL && life->ready && !is_ending(life) ? life : NULL;
}

void host_stop(struct host *host)
{
    if (host->life == NULL || host->life->over)
        return;
    host->life->stopping = true;
    sim_wake_by(host->life->thread, 0);
}

void host_retire(struct host *host)
{
    host->retired = true;
    host_stop(host);
}

void hosts_destroy(void)
{
    int64_t deadline_us = sim.now_us + STOP_PATIENCE_US;
    for (size_t i = 0; i < run.host_count; i++)
        host_retire(&run.hosts[i]);
    for (size_t i = 0; i < run.lives.count; i++) {
        const struct life *life = run.lives.items[i];
        for (; !life->over; sim_sleep(100 * TFS_MILLISECOND_US)) {
            if (sim.now_us > deadline_us)
                sim_fail("a process of %s does not end", life->host->machine->name);
        }
    }
    for (size_t i = 0; i < run.host_count; i++)
        sim_join(run.hosts[i].supervisor);
    for (size_t i = 0; i < run.lives.count; i++) {
        sim_join(run.lives.items[i]->thread);
        sim_process_destroy(run.lives.items[i]->process);
        free(run.lives.items[i]);
    }
    free(run.lives.items);
    for (size_t i = 0; i < run.host_count; i++)
        sim_machine_destroy(run.hosts[i].machine);
}
