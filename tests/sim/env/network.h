/* Streams between machines, in memory. No socket is opened. */
#pragma once

#include "base/network.h"
#include "sim/env/machine.h"

/* What happens to the traffic of the whole network. A rate of 0 is never. */
struct sim_weather {
    int64_t latency_us; /* the longest, when nothing is delayed */
    /* For each send. Only whole packets are dropped or repeated, and only one-way ones dropped: the
     * wire relies on TCP to end the connection if a call is lost. */
    unsigned delay_one_in, drop_one_in, repeat_one_in, reset_one_in;
    /* While one is above 0, bytes from the first machine to the second wait. After 10 s of that
     * their connection breaks. Call sim_network_changed after lowering one. */
    unsigned cuts[SIM_MAX_MACHINES][SIM_MAX_MACHINES];
};

extern struct sim_weather sim_weather;

void sim_network_changed(void);

/* The rest is for this folder. */

void sim_network_plug(size_t number, struct sim_machine *machine);
int sim_network_open(struct tfs_env *env, const struct tfs_network_events *events, void *context,
                     struct tfs_network **out);
void sim_network_let_go(struct sim_process *process);
void sim_network_expect_closed(const struct sim_process *process);
