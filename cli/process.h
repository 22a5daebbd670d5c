/* What a process that runs for long needs: its log, its runtime, and perhaps its node. */
#pragma once

#include "cli/heap.h"
#include "cluster/node/node.h"
#include "mountopts/options.h"

struct tfs_own_process {
    const struct tfs_options *options;
    int log; /* -1 for syslog */
    struct tfs_env env;
    struct tfs_heap heap;
    struct tfs_runtime *runtime;
};

int tfs_own_process_start(struct tfs_own_process *process, const struct tfs_options *options,
                          bool foreground, const char *scratch_directory, struct tfs_error *error);
/* It accepts one that is all zero. */
void tfs_own_process_stop(struct tfs_own_process *process);

/* As tfs_node_open, with the rest of `node_options` taken from the process's options. */
int tfs_own_process_open_node(struct tfs_own_process *process, struct tfs_node_options node_options,
                              struct tfs_node **out, struct tfs_error *error);
