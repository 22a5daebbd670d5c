/* One server: a data directory, its log and blocks, its tablet replicas and its master. */
#pragma once

#include "base/runtime.h"

struct tfs_node_options {
    const char *directory;
    size_t flush_bytes;
    uint64_t split_bytes;   /* 0 to split only on request */
    int64_t timeout_us;     /* 0 for 30 seconds */
    bool manual_upkeep;     /* flush and compact only on request, so that a run can be repeated */
    int64_t scrub_every_us; /* 0 for no warden */
    bool probe_catalog;     /* see tfs_archive_probe */

    /* With no `listen` the node is a whole cluster, opens no socket, and ignores the rest. */
    const char *listen;   /* HOST:PORT */
    const char *masters;  /* the same, separated by commas */
    const char *key_file; /* or NULL */
    bool insecure;
    int64_t dead_after_us;
    /* Asked now and then while a new node waits for its masters; true makes it fail with EINTR. */
    bool (*interrupted)(void);
};

struct tfs_node;

/* Makes the directory if it is missing or empty, and otherwise recovers what it holds. EBUSY if
 * another process has it, and EINVAL if it holds something else, or with no `listen` if it is one
 * of several nodes. The runtime must outlive the node, and its scratch directory may be this one.
 */
int tfs_node_open(struct tfs_runtime *runtime, const struct tfs_node_options *options,
                  struct tfs_node **out, struct tfs_error *error);

/* Its clients must have been destroyed. */
void tfs_node_destroy(struct tfs_node *node);
