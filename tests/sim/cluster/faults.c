/* Each fault is a thread that does its harm, waits, and undoes what can be undone. */
#include "sim/cluster/run.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_FAULTS = 40,
    MAX_AT_ONCE = 3
};

static int64_t draw_duration(void)
{
    return sim_spread(50 * TFS_MILLISECOND_US, (sim_one_in(16) ? 16 : 4) * TFS_SECOND_US);
}

static struct host *draw_host(bool server)
{
    for (;;) {
        struct host *host = &run.hosts[sim_below(run.host_count)];
        if (run.local || (host->serves == server && !host->retired && host != run.admin))
            return host;
    }
}

static struct host *draw_any_host(void)
{
    return draw_host(!sim_one_in(4));
}

/* Now, or in the midst of what it does next. */
static void crash(struct host *host, enum sim_death death)
{
    struct sim_process *process = host->machine->process;
    if (process == NULL)
        return;
    process->death = death;
    host->downtime_us = sim_one_in(2) ? 0 : draw_duration();
    if (!sim_one_in(4)) {
        bool at_disk = run.local || (host->serves && !sim_one_in(3));
        *(at_disk ? &process->changes_to_live : &process->sends_to_live) = sim_spread(1, 64);
        sim_sleep(TFS_SECOND_US);
    }
    if (host->machine->process == process)
        sim_process_kill(process, death);
}

static void kill_server(void)
{
    crash(draw_host(true), SIM_KILLED);
}

static void cut_power(void)
{
    crash(draw_host(true), SIM_POWER_LOST);
}

static void kill_client(void)
{
    crash(draw_host(false), sim_one_in(2) ? SIM_KILLED : SIM_POWER_LOST);
}

static void black_out(void)
{
    sim_count(SIM_BLACKOUT);
    for (size_t i = 0; i < run.host_count; i++) {
        if (run.hosts[i].serves)
            sim_machine_cut_power(run.hosts[i].machine);
    }
}

static void stop_server(void)
{
    struct host *host = draw_host(true);
    sim_log("%s is stopped", host->machine->name);
    sim_count(SIM_SERVER_STOP);
    host->downtime_us = draw_duration();
    host_stop(host);
}

static void pause_for(struct sim_process *process, int64_t duration_us)
{
    if (process == NULL)
        return;
    sim_log("%s is paused for %" PRId64 " us", process->machine->name, duration_us);
    sim_count(SIM_PAUSE);
    process->paused_until_us = sim.now_us + duration_us;
}

static void pause_process(void)
{
    int64_t duration_us = draw_duration();
    pause_for(draw_any_host()->machine->process, duration_us);
    sim_sleep(duration_us);
}

/* The server then needs a restart. Its replicas may be given up before that, as if they were lost.
 */
static void fail_sync(void)
{
    struct host *host = run.rotten != NULL ? run.rotten : draw_host(true);
    host->syncs_to_live = (uint64_t)sim_spread(1, 32);
    sim_sleep(draw_duration());
    host->syncs_to_live = 0;
    if (sim_one_in(3))
        host_stop(host);
    else if (host->machine->process != NULL)
        sim_process_kill(host->machine->process, sim_one_in(2) ? SIM_KILLED : SIM_POWER_LOST);
}

static void fill_disk(void)
{
    struct host *host = draw_host(true);
    struct sim_machine *machine = host->machine;
    run.disk_filled = true;
    machine->disk.room_bytes = machine->disk.used_bytes + (sim_one_in(2) ? 0 : sim_below(65536));
    sim_log("the disk of %s is full", machine->name);
    sim_sleep(draw_duration());
    sim_log("the disk of %s has room", machine->name);
    machine->disk.room_bytes = SIM_DISK_BYTES;
    sim_sleep(TFS_SECOND_US / 4); /* in which a thread that had stalled reports its failure */
    if (host->life->needs_restart)
        host_stop(host);
}

static void flip_bit(void)
{
    static const char *const folders[] = {"/node/data", "/node/data", "/node/tablets", "/node/wal"};
    if (run.rotten != NULL)
        run.disk_failed |=
            sim_disk_flip_bit(&run.rotten->machine->disk, folders[sim_below(TFS_COUNT(folders))]);
}

static void jump_clock(void)
{
    struct sim_machine *machine = draw_any_host()->machine;
    int64_t step_us = sim_spread(TFS_MILLISECOND_US, 7200 * TFS_SECOND_US);
    step_us = sim_one_in(2) ? step_us : -step_us;
    sim_log("the clock of %s jumps by %" PRId64 " us", machine->name, step_us);
    sim_count(SIM_CLOCK_JUMP);
    machine->wall_offset_us += step_us;
}

static void add_cuts(unsigned senders, unsigned receivers, int change)
{
    for (size_t from = 0; from < MAX_HOSTS; from++) {
        for (size_t to = 0; to < MAX_HOSTS; to++)
            sim_weather.cuts[from][to] += (senders >> from & receivers >> to & 1) != 0 ? change : 0;
    }
    sim_network_changed();
}

/* A host or two are cut off from all the rest, from the servers alone, or from any of them. */
static void partition(bool one_way)
{
    unsigned side = 1U << draw_any_host()->machine->number;
    unsigned rest = sim_one_in(3) ? (unsigned)sim_random() : ~0U;
    side |= sim_one_in(4) ? 1U << draw_any_host()->machine->number : 0;
    for (size_t i = 0, servers_only = sim_one_in(2); servers_only && i < run.host_count; i++)
        rest &= ~((unsigned)!run.hosts[i].serves << i);
    rest &= ~side & ((1U << MAX_HOSTS) - 1);
    bool outward = sim_one_in(2);
    sim_count(one_way ? SIM_ONE_WAY : SIM_PARTITION);
    for (int change = 1; change >= -1; change -= 2) {
        sim_log("hosts %#x %s %#x are %s", side,
                !one_way  ? "and"
                : outward ? "to"
                          : "from",
                rest, change > 0 ? "cut" : "joined");
        if (!one_way || outward)
            add_cuts(side, rest, change);
        if (!one_way || !outward)
            add_cuts(rest, side, change);
        sim_sleep(change > 0 ? draw_duration() : 0);
    }
}

static void cut_both_ways(void)
{
    partition(false);
}

static void cut_one_way(void)
{
    partition(true);
}

/* A server and a mount wake up cut off from the rest, with their old beliefs about who leads. */
static void strand(void)
{
    struct host *mount = draw_host(false);
    const struct sim_machine *pair[] = {draw_host(true)->machine, mount->machine};
    mount->reads_only = true; /* for a write would keep its worker until they are joined */
    sim_sleep(TFS_SECOND_US / 4);
    int64_t duration_us = 3 * TFS_SECOND_US + (int64_t)sim_below(TFS_SECOND_US);
    unsigned side = 1U << pair[0]->number | 1U << pair[1]->number;
    sim_log("%s and %s are stranded", pair[0]->name, pair[1]->name);
    sim_count(SIM_PARTITION);
    for (size_t i = 0; i < TFS_COUNT(pair); i++)
        pause_for(pair[i]->process, duration_us);
    for (int change = 1; change >= -1; change -= 2) {
        add_cuts(side, ~side, change);
        add_cuts(~side, side, change);
        sim_sleep(change > 0 ? duration_us + TFS_SECOND_US : 0);
    }
    mount->reads_only = false;
}

static void storm(void)
{
    unsigned *rates[] = {&sim_weather.delay_one_in, &sim_weather.drop_one_in,
                         &sim_weather.repeat_one_in, &sim_weather.reset_one_in};
    size_t kind = sim_below(TFS_COUNT(rates));
    *rates[kind] = (unsigned)sim_spread(4, 100);
    sim_log("storm %zu begins, at one in %u", kind, *rates[kind]);
    sim_sleep(draw_duration());
    sim_log("storm %zu ends", kind);
    *rates[kind] = 0;
}

static const struct fault {
    void (*run)(void);
    unsigned weight;
    bool local; /* it can befall a local mount */
} faults[] = {
    {kill_server, 3, true}, {cut_power, 4, true},    {black_out, 1, false},
    {stop_server, 1, true}, {kill_client, 3, false}, {pause_process, 3, true},
    {fail_sync, 2, true},   {fill_disk, 2, true},    {flip_bit, 2, false},
    {jump_clock, 2, true},  {cut_one_way, 3, false}, {cut_both_ways, 3, false},
    {storm, 6, false},      {strand, 2, false},
};

static size_t running;

static void run_fault(void *fault)
{
    ((const struct fault *)fault)->run();
    running--;
}

/* A seed leaves some kinds out, so that the others come thicker. */
void bring_faults(void *unused)
{
    TFS_LIST(const struct fault *) urn = {0};
    struct tfs_thread *threads[MAX_FAULTS];
    size_t count = 0;
    (void)unused;
    for (size_t i = 0; urn.count == 0 || i % TFS_COUNT(faults) != 0; i++) {
        const struct fault *fault = &faults[i % TFS_COUNT(faults)];
        bool chosen = (fault->local || !run.local) && !sim_one_in(3);
        for (size_t j = 0; chosen && j < fault->weight; j++)
            SIM_PUSH(&urn, fault);
    }
    for (int64_t gap_us = sim_spread(TFS_SECOND_US, 4 * TFS_SECOND_US); count < MAX_FAULTS;) {
        sim_sleep((int64_t)sim_below((uint64_t)gap_us));
        work_hurry();
        sim_sleep(sim_spread(100, 30 * TFS_MILLISECOND_US));
        if (run.calm)
            break;
        if (running == MAX_AT_ONCE)
            continue;
        running++;
        run.last_fault_us = sim.now_us;
        threads[count++] =
            sim_spawn(NULL, "fault", run_fault, (void *)urn.items[sim_below(urn.count)]);
    }
    for (size_t i = 0; i < count; i++)
        sim_join(threads[i]);
    free(urn.items);
}
