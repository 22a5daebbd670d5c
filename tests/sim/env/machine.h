/* Simulated computers, and the processes on them. A process is a tfs_env. */
#pragma once

#include "sim/env/disk.h"
#include "sim/env/scheduler.h"

enum {
    SIM_MAX_MACHINES = 16,
    SIM_FIRST_PORT = 7000
};

struct sim_machine {
    size_t number;
    char name[16];
    char address[32]; /* the only one at which its process can listen */
    struct sim_disk disk;
    int64_t wall_offset_us; /* change it to make the clock jump */
    int64_t monotonic_offset_us;
    bool off;                    /* from a power cut until its next process */
    struct sim_process *process; /* the one that is alive, or NULL */
};

enum sim_death {
    SIM_KILLED,    /* the disk keeps what was not synced, and peers hear at once */
    SIM_POWER_LOST /* it keeps any part of that, and they hear nothing */
};

/* A process that dies is cut off from the disk and the network, whose calls then fail. Its threads
 * go on, so that its owner can take it apart, while the next process runs on the machine. */
struct sim_process {
    struct tfs_env env;
    struct sim_machine *machine;
    bool dead;
    int64_t paused_until_us;
    /* If not 0, it dies in that way at the Nth change to its disk, or the Nth send, from now. */
    uint64_t changes_to_live, sends_to_live;
    enum sim_death death;
    struct tfs_thread *mourner; /* is woken when it dies, unless NULL */
    /* Private. */
    size_t thread_count;
    TFS_LIST(struct sim_handle) handles;
};

/* Each has its own `number`, below SIM_MAX_MACHINES, and an empty disk with the directory "/". */
struct sim_machine *sim_machine_create(size_t number, const char *name);
void sim_machine_destroy(struct sim_machine *machine);

/* The machine must have no living process. */
struct sim_process *sim_process_create(struct sim_machine *machine);
/* Fails the run if it has left a thread, a file or a network open. */
void sim_process_destroy(struct sim_process *process);
void sim_process_kill(struct sim_process *process, enum sim_death death);
/* Kills its process, if it has one. */
void sim_machine_cut_power(struct sim_machine *machine);
/* Counts down `changes_to_live` or `sends_to_live`. */
void sim_process_age(struct sim_process *process, uint64_t *to_live);

static inline struct sim_process *sim_process_of(struct tfs_env *env)
{
    return TFS_CONTAINER(env, struct sim_process, env);
}

/* A monotonic deadline of the process, in the world's time. */
static inline int64_t sim_world_time(const struct sim_process *process, int64_t deadline_us)
{
    return deadline_us == TFS_NO_DEADLINE ? deadline_us
                                          : deadline_us - process->machine->monotonic_offset_us;
}
