/* One log on disk for the entries, terms and votes of every group. Safe from any thread. It has no
 * thread of its own: one of those that wait for the disk writes and syncs for them all. */
#pragma once

#include "base/file.h"
#include "base/monitor.h"
#include "base/runtime.h"
#include "raftlog/wal/segment.h"

struct tfs_wal;
/* One group's share of the log. */
struct tfs_wal_group;

int tfs_wal_open(struct tfs_runtime *runtime, const char *directory, uint64_t server_id,
                 struct tfs_wal **out, struct tfs_error *error);
/* No call may be running. Accepts NULL. */
void tfs_wal_destroy(struct tfs_wal *wal);

/* It does no I/O. EBUSY if the group is attached already. */
int tfs_wal_attach(struct tfs_wal *wal, uint64_t group_id, struct tfs_wal_group **out,
                   struct tfs_error *error);
/* The group's entries are kept. Accepts NULL. */
void tfs_wal_detach(struct tfs_wal_group *group);
/* These drop everything about groups that are not attached. */
void tfs_wal_forget(struct tfs_wal *wal, uint64_t group_id);
void tfs_wal_forget_detached(struct tfs_wal *wal);

/* What is durable. */
struct tfs_wal_state {
    uint64_t term;
    uint64_t voted_for;
    uint64_t first_index; /* last_index + 1 if no entry is held */
    uint64_t last_index;
};

struct tfs_wal_state tfs_wal_state(struct tfs_wal_group *group);

/* Some records of one group, on their way to the disk. All of it is private. */
struct tfs_wal_append {
    struct tfs_wal_group *group;
    uint64_t reserved_bytes;
    size_t reserved_records;
    const struct tfs_record *records;
    size_t count;
    struct tfs_wal_append *prev, *next;
    struct tfs_wal_append *companions; /* of its group, durable and yet to be told */
    struct tfs_monitor monitor;        /* guards `turn` */
    int turn;
};

/* EIO once a failure has ended all writing. */
int tfs_wal_health(struct tfs_wal *wal, struct tfs_error *error);

/* Sets aside disk and memory for up to `count` records with `data_bytes` between them. A failure,
 * such as ENOSPC, leaves no trace. Follow it with a cancel, or with a submit and a wait. */
int tfs_wal_reserve(struct tfs_wal_group *group, size_t count, size_t data_bytes,
                    struct tfs_wal_append *append, struct tfs_error *error);
void tfs_wal_cancel(struct tfs_wal_append *append);
/* Fixes the records' order in the log, without blocking. An entry replaces the group's entries
 * from its index on. The records must last until the wait returns. */
void tfs_wal_submit(struct tfs_wal_append *append, const struct tfs_record *records, size_t count);
/* Returns once the records, and all submitted before them, are durable. A failure is EIO, leaves
 * unknown whether they are, and refuses every later append. */
int tfs_wal_wait(struct tfs_wal_append *append, struct tfs_error *error);
/* The same in two steps. If this thread wrote other appends of the group, theirs sleep until the
 * second, so that it can apply all their entries with nobody contending. */
int tfs_wal_wait_ahead(struct tfs_wal_append *append, struct tfs_error *error);
void tfs_wal_wake_companions(struct tfs_wal_append *append);

/* Gives an entry that is held, with no I/O: its data has a size and no bytes. */
struct tfs_record tfs_wal_peek(struct tfs_wal_group *group, uint64_t index);

/* All zero is ready for use. For one thread at a time. */
struct tfs_wal_reader {
    struct tfs_file *file;
    uint64_t segment;
    struct tfs_buffer frame;
};

/* The entry's data lasts until the reader's next use. ENOENT if the entry is not held. */
int tfs_wal_read(struct tfs_wal_group *group, uint64_t index, struct tfs_wal_reader *reader,
                 struct tfs_record *entry, struct tfs_error *error);
void tfs_wal_reader_destroy(struct tfs_wal_reader *reader);

/* Lets go of the entries up to `index`. It does no I/O. */
void tfs_wal_release(struct tfs_wal_group *group, uint64_t index);
/* Removes the oldest segments while they hold no entry. */
int tfs_wal_trim(struct tfs_wal *wal, struct tfs_error *error);
/* The newest segment that must go for the log to fit in `limit_bytes`, or 0 if it fits. */
uint64_t tfs_wal_excess(struct tfs_wal *wal, uint64_t limit_bytes);
/* The last entry that the group holds in that segment or an older one, or 0. */
uint64_t tfs_wal_last_in(struct tfs_wal_group *group, uint64_t segment);

/* Reads every segment, and condemns one that is damaged. Nothing more is written there. */
int tfs_wal_scrub(struct tfs_wal *wal, struct tfs_error *error);
/* The newest such segment that has yet to be removed, or 0. */
uint64_t tfs_wal_condemned(struct tfs_wal *wal);
