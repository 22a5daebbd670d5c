/* The inside of a group and of the set of groups, for this layer only. */
#pragma once

#include "raftlog/group/core.h"
#include "raftlog/raftlog.h"
#include "raftlog/wal/wal.h"

struct tfs_raftlog {
    struct tfs_runtime *runtime;
    uint64_t server_id;
    struct tfs_wal *wal;
    struct tfs_monitor lock; /* guards `groups`, and is taken before a group's */
    struct tfs_group *groups;
};

/* A group's first records: its term, and its configuration as entry 1. */
enum {
    TFS_BOOTSTRAP_RECORDS = 2
};

struct tfs_group {
    uint64_t id;
    struct tfs_raftlog *raftlog;
    struct tfs_machine *machine;
    struct tfs_wal_group *log;
    struct tfs_buffer first_configuration;
    struct tfs_group *prev, *next;

    /* Guarded by being the one thread that applies. */
    uint64_t configuration_index;
    struct tfs_buffer configuration;
    struct tfs_buffer stamp;

    /* Guards the rest. It is taken before the log's locks, and never held for I/O or an apply. */
    struct tfs_monitor lock;
    struct tfs_core core;
    bool unwritten;                 /* its first records will go with its first proposal */
    struct tfs_proposal *proposals; /* submitted and not yet applied, by index */
    bool applying;
    uint64_t applied_index;
    struct tfs_error *failure; /* what ended this replica; NULL if it lives or memory ran out */
    bool failed;
};

/* The records point into the group. */
void tfs_group_bootstrap(const struct tfs_group *group,
                         struct tfs_record records[TFS_BOOTSTRAP_RECORDS]);

/* Applies a committed entry of any kind. Without `lock`. */
int tfs_group_apply(struct tfs_group *group, const struct tfs_record *entry, void *reply,
                    struct tfs_error *error);
