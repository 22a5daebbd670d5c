/* The inside of the log. Private to this folder. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "raftlog/wal/wal.h"

enum {
    TFS_STAGE_BYTES = 128 * 1024
};

/* Where an entry's frame is. */
struct tfs_wal_place {
    uint64_t term;
    uint64_t offset : 56;
    uint64_t kind : 8;
    uint32_t segment;
    uint32_t size;
};

struct tfs_wal_group {
    uint64_t id;
    struct tfs_wal *wal;
    uint64_t term;
    uint64_t voted_for;
    uint64_t first_index; /* of places.items[0] */
    TFS_LIST(struct tfs_wal_place) places;
    size_t reserved_records; /* `places` has room for this many more */
    bool attached;
    UT_hash_handle hh;
};

struct tfs_wal_segment {
    uint64_t number;
    uint64_t end; /* of its last write */
    size_t held_entries;
};

/* Locks are taken in the order in which they stand here. */
struct tfs_wal {
    struct tfs_runtime *runtime;
    char *directory;
    uint64_t server_id;

    /* Held to remove segments. */
    struct tfs_monitor trimming;
    _Atomic uint64_t condemned; /* the newest damaged one, or 0; it changes with `trimming` */

    /* Held to change the active segment, which is the last. It guards these. */
    struct tfs_monitor disk;
    struct tfs_file *file;
    uint64_t salt;
    bool unsealed; /* the last write holds records */
    char stage[TFS_STAGE_BYTES];

    /* Guards the rest, and the groups. It is never held for I/O. */
    struct tfs_monitor lock;
    struct tfs_wal_group *groups;
    TFS_LIST(struct tfs_wal_segment) segments; /* with consecutive numbers */
    uint64_t head_end;
    uint64_t zeroed_end;     /* at least the active segment's end plus `reserved_bytes` */
    uint64_t reserved_bytes; /* for appends that are not yet durable */
    struct tfs_wal_append *queue;
    bool has_writer;
    struct tfs_error failure;
};

static inline struct tfs_wal_segment *tfs_wal_active(struct tfs_wal *wal)
{
    return &wal->segments.items[wal->segments.count - 1];
}

static inline uint64_t tfs_wal_last_index(const struct tfs_wal_group *group)
{
    return group->first_index + group->places.count - 1;
}

/* index.c: what each group holds, and where. With `lock`. */

/* Finds the group, or adds it. */
int tfs_wal_group(struct tfs_wal *wal, uint64_t group_id, struct tfs_wal_group **out,
                  struct tfs_error *error);
/* Notes a durable record in the active segment. `places` must have room for an entry. */
void tfs_wal_note(struct tfs_wal_group *group, const struct tfs_record *record, uint64_t offset,
                  size_t size);

/* files.c: the segments' files. */

int tfs_wal_path(const struct tfs_wal *wal, uint64_t number, struct tfs_path *path,
                 struct tfs_error *error);
/* Ends all writing because of `error`, which becomes EIO. Without `lock`. */
int tfs_wal_fail(struct tfs_wal *wal, struct tfs_error *error);
/* That failure, or 0. With `lock`. */
int tfs_wal_check(const struct tfs_wal *wal, struct tfs_error *error);
/* Starts the next segment, or the first. With `disk`. */
int tfs_wal_roll(struct tfs_wal *wal, struct tfs_error *error);
/* True if `bytes` more can be reserved. With `lock`. */
bool tfs_wal_has_room(struct tfs_wal *wal, uint64_t bytes);
/* Zeroes enough for that, unless others reserve first. With no lock. */
int tfs_wal_make_room(struct tfs_wal *wal, uint64_t bytes, struct tfs_error *error);

/* append.c */

/* Adds an empty write if there is room, as proof that the one before it was synced. */
void tfs_wal_seal(struct tfs_wal *wal);
