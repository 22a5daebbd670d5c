/* Verifies a stopped node's directory, and changes nothing in it. */
#pragma once

#include "base/runtime.h"

struct tfs_check {
    /* Takes a line about each thing that is damaged, or else is of a `newer` format. */
    void (*report)(void *context, bool newer, const char *line);
    void *context;
    /* Results; set them to zero. */
    uint64_t damaged, newer, tablets, blocks, bytes;
};

/* What it finds is in `check`, and is no failure. EBUSY if a process has the directory, and EINVAL
 * if it is not a node's. */
int tfs_node_check(struct tfs_env *env, const char *directory, struct tfs_check *check,
                   struct tfs_error *error);

/* EIO if a directory that has had a log has none. An empty log would pass for one with no votes. */
int tfs_node_check_has_log(struct tfs_env *env, const char *directory, bool has_catalog,
                           struct tfs_error *error);
