#include "sim/cluster/run.h"

#include <inttypes.h>
#include <stdio.h>

#define STEP_US (100 * TFS_MILLISECOND_US)
#define PATIENCE_US (180 * TFS_SECOND_US)

struct run run;

static void draw_options(void)
{
    static const unsigned preemptions[] = {0, 8, 64, 64};
    sim.preempt_one_in = preemptions[sim_below(TFS_COUNT(preemptions))];
    sim.stall_one_in = sim_one_in(2) ? 0 : 4096 / TFS_MAX(sim.preempt_one_in, 1);
    sim_weather = (struct sim_weather){.latency_us = sim_spread(50, 4 * TFS_MILLISECOND_US)};
    run.shape = sim_one_in(4) ? &wide_shape : &typed_shape;
    run.timeout_us = sim_spread(2 * TFS_SECOND_US, 30 * TFS_SECOND_US);
    run.node_options = (struct tfs_node_options){
        .directory = "/node",
        .flush_bytes = (size_t)sim_spread(16 * TFS_KIB, 512 * TFS_KIB),
        .split_bytes = sim_one_in(4) ? 64 * TFS_KIB : 0,
        .timeout_us = run.timeout_us,
        .scrub_every_us = 3600 * TFS_SECOND_US,
        .masters = run.masters,
        .dead_after_us = sim_spread(3 * TFS_SECOND_US, 60 * TFS_SECOND_US),
    };
}

static void add_cluster(void)
{
    run.founders = sim_one_in(8) ? 1 : 3;
    run.replicas = sim_one_in(8) ? 1 : 3;
    for (size_t i = 0, count = 3 + sim_below(2); i < count; i++) {
        const struct host *host = host_add(true, false);
        if (i < run.founders)
            sprintf(run.masters + strlen(run.masters), "%s%s", i > 0 ? "," : "",
                    host->machine->address);
    }
    if (run.founders == 3 && run.replicas == 3 && !sim_one_in(3))
        run.rotten = &run.hosts[sim_below(run.host_count)];
    for (size_t i = 0; i < 3; i++) {
        struct host *host = host_add(false, true);
        host->worker_count = 2;
        host->follower_reads = i == 0 && sim_one_in(2);
    }
    run.admin = host_add(false, true);
}

static void add_hosts(void)
{
    run.local = sim_one_in(5);
    if (run.local) {
        run.replicas = 1;
        run.admin = host_add(true, true);
        run.admin->worker_count = MAX_WORKERS;
    } else {
        add_cluster();
    }
    sim_log("%zu masters, flush at %zu, timeout %" PRId64 ", dead after %" PRId64 ", rotten %s",
            run.founders, run.node_options.flush_bytes, run.timeout_us,
            run.node_options.dead_after_us,
            run.rotten != NULL ? run.rotten->machine->name : "none");
}

static struct life *await_host(const struct host *host)
{
    for (int64_t deadline_us = sim.now_us + PATIENCE_US; host_life(host) == NULL;) {
        if (sim.now_us > deadline_us)
            sim_fail("%s does not start: %s", host->machine->name, host->failure.message);
        sim_sleep(STEP_US);
    }
    return host->life;
}

static void create(void *context)
{
    struct tfs_error error;
    struct life *life = context;
    for (size_t joined = 0; !run.local && joined < 3; sim_sleep(STEP_US)) {
        struct tfs_arena arena = {0};
        struct tfs_census census;
        if (tfs_client_census(life->client, &arena, &census, &error) == 0)
            joined = census.server_count;
        tfs_arena_destroy(&arena);
    }
    if (table_create(life->client, TABLE_NAME, false, &error) != 0)
        sim_fail("cannot make the table: %s", error.message);
}

static void as_admin(const char *name, void (*step)(void *life))
{
    struct life *life = await_host(run.admin);
    sim_join(sim_spawn(life->process, name, step, life));
}

static void await_operations(void)
{
    for (; run.operations_to_go + run.operations_running > 0; sim_sleep(STEP_US)) {
        if (sim.now_us > run.last_fault_us + PATIENCE_US) {
            describe_cluster();
            sim_fail("no recovery: the operations do not end");
        }
        run.calm = run.operations_to_go == 0;
    }
    run.calm = true;
}

void run_seed(void *context)
{
    int64_t blocks = sim_live_blocks();
    run = (struct run){.operations_to_go = *(const size_t *)context};
    draw_options();
    add_hosts();
    as_admin("creator", create);
    for (size_t i = 0; i < run.host_count; i++) {
        if (run.hosts[i].mounts)
            tfs_client_refresh(await_host(&run.hosts[i])->client);
    }
    run.working = true;
    run.last_fault_us = sim.now_us;
    struct tfs_thread *faults = sim_spawn(NULL, "faults", bring_faults, NULL);
    struct tfs_thread *orders =
        !run.local && !sim_one_in(3)
            ? sim_spawn(run.admin->life->process, "orders", give_orders, NULL)
            : NULL;
    await_operations();
    sim_join(faults);
    if (orders != NULL)
        sim_join(orders);
    sim_log("the faults have stopped");
    as_admin("audit", audit);
    hosts_destroy();
    history_destroy(&run.history);
    if (sim_live_blocks() != blocks)
        sim_fail("%" PRId64 " blocks of memory have leaked", sim_live_blocks() - blocks);
}
