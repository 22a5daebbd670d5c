#include "sim/env/machine.h"

#include "sim/env/network.h"

#include <stdio.h>
#include <stdlib.h>

#define FIRST_WALL_US (1800000000 * TFS_SECOND_US)

struct sim_machine *sim_machine_create(size_t number, const char *name)
{
    struct sim_machine *machine = sim_allocate(sizeof *machine);
    machine->number = number;
    snprintf(machine->name, sizeof machine->name, "%s", name);
    snprintf(machine->address, sizeof machine->address, "127.0.0.1:%zu", SIM_FIRST_PORT + number);
    machine->wall_offset_us = FIRST_WALL_US + (int64_t)sim_below(TFS_MILLISECOND_US);
    machine->monotonic_offset_us = sim_spread(TFS_SECOND_US, 1000000 * TFS_SECOND_US);
    sim_disk_init(&machine->disk);
    sim_network_plug(number, machine);
    return machine;
}

void sim_machine_destroy(struct sim_machine *machine)
{
    sim_network_plug(machine->number, NULL);
    sim_disk_destroy(&machine->disk);
    free(machine);
}

/* Reading a clock takes time, so a loop that watches one ends. */
static int64_t wall_us(struct tfs_env *env)
{
    return ++sim.now_us + sim_process_of(env)->machine->wall_offset_us;
}

static int64_t monotonic_us(struct tfs_env *env)
{
    return ++sim.now_us + sim_process_of(env)->machine->monotonic_offset_us;
}

static uint64_t random_bits(struct tfs_env *env)
{
    (void)env;
    return sim_random();
}

static int spawn(struct tfs_env *env, const char *name, void (*run)(void *), void *context,
                 struct tfs_thread **thread)
{
    *thread = sim_spawn(sim_process_of(env), name, run, context);
    sim_preempt();
    return 0;
}

static void join(struct tfs_env *env, struct tfs_thread *thread)
{
    (void)env;
    sim_join(thread);
}

static void wait_until(struct tfs_monitor *monitor, int64_t deadline_us)
{
    sim_wait(monitor, sim_world_time(sim_process_of(monitor->env), deadline_us));
}

struct sim_process *sim_process_create(struct sim_machine *machine)
{
    struct sim_process *process = sim_allocate(sizeof *process);
    process->machine = machine;
    process->env = (struct tfs_env){
        .wall_us = wall_us,
        .monotonic_us = monotonic_us,
        .random = random_bits,
        .spawn = spawn,
        .join = join,
        .lock = sim_lock,
        .unlock = sim_unlock,
        .wait = wait_until,
        .wake = sim_wake,
        .open_network = sim_network_open,
    };
    sim_disk_provide(&process->env);
    machine->process = process;
    machine->off = false;
    sim_network_changed();
    return process;
}

void sim_process_destroy(struct sim_process *process)
{
    if (process->thread_count > 0)
        sim_fail("%s has left %zu threads", process->machine->name, process->thread_count);
    sim_disk_expect_closed(process);
    sim_network_expect_closed(process);
    if (process->machine->process == process)
        process->machine->process = NULL;
    free(process->handles.items);
    free(process);
}

static void end(struct sim_process *process)
{
    process->dead = true;
    process->paused_until_us = 0;
    process->machine->process = NULL;
    sim_disk_let_go(process);
    sim_network_let_go(process);
    if (process->mourner != NULL)
        sim_wake_by(process->mourner, 0);
}

void sim_machine_cut_power(struct sim_machine *machine)
{
    sim_log("%s loses power", machine->name);
    sim_count(SIM_POWER_CUT);
    machine->off = true;
    if (machine->process != NULL)
        end(machine->process);
    sim_disk_lose_power(&machine->disk);
}

void sim_process_kill(struct sim_process *process, enum sim_death death)
{
    if (process->dead)
        return;
    if (death == SIM_POWER_LOST) {
        sim_machine_cut_power(process->machine);
    } else {
        sim_log("%s is killed", process->machine->name);
        end(process);
    }
}

void sim_process_age(struct sim_process *process, uint64_t *to_live)
{
    if (*to_live != 0 && --*to_live == 0)
        sim_process_kill(process, process->death);
}
