/* The inside of the block store. Private to this folder. */
#pragma once

#include "base/file.h"
#include "base/hash.h"
#include "base/monitor.h"
#include "engine/block/records.h"

#define TFS_CONTAINER_BYTES (256 * TFS_MIB)

enum {
    TFS_CONTAINER_BLOCKS = 8192
};

enum tfs_block_state {
    TFS_BLOCK_WRITING,
    TFS_BLOCK_WRITTEN,
    TFS_BLOCK_RECORDING, /* the sync under way covers it */
    TFS_BLOCK_RECORDED,
};

struct tfs_block {
    struct tfs_block_entry entry; /* not `live` once it is garbage */
    struct tfs_container *container;
    tfs_references references;
    enum tfs_block_state state;
    bool inherited; /* from an earlier process; the store holds a reference until it reclaims */
    bool deleting;  /* the collection under way covers it */
    atomic_bool suspect;
    struct tfs_block *prev, *next;
    UT_hash_handle hh;
};

struct tfs_container {
    struct tfs_blocks *store;
    uint64_t number;
    struct tfs_block *blocks;     /* by offset, with garbage until it is collected */
    struct tfs_block *unrecorded; /* no live block before it lacks its record; may be NULL */
    size_t created_count;
    size_t live_count;
    uint64_t live_bytes;
    uint64_t end;        /* where the next block goes; it never moves back */
    uint64_t data_bytes; /* how much of N.data can be read */
    bool unsynced;       /* some block is WRITTEN, or it is `filled` */
    bool filled;         /* a block has taken bytes since it was made */
    bool has_garbage;
    bool unswept;  /* a crash may have left bytes between its blocks */
    bool salvaged; /* opening found its header or its records damaged */

    struct tfs_file *data; /* NULL while closed */
    size_t users;          /* of `data` */
    uint64_t last_use;

    /* Guarded by the store's `recording`. */
    uint64_t metadata_bytes;
    bool metadata_settled; /* the file is known to be exactly that long, and durable */

    struct tfs_container *prev, *next;
};

/* Locks are taken in the order in which they stand here. */
struct tfs_blocks {
    struct tfs_runtime *runtime;
    char *directory;
    /* Held to start a container or reserve ids. */
    struct tfs_monitor growing;
    /* Held to sync, collect or read metadata. Only its holder frees a block or a container. */
    struct tfs_monitor recording;
    struct tfs_error failure; /* of an fsync; guarded by `recording` */
    /* Guards the rest, with blocks and containers. It is not held while data moves. */
    struct tfs_monitor lock;
    struct tfs_container *containers; /* by number */
    struct tfs_container *active;     /* takes new blocks; may be NULL */
    struct tfs_block *by_id;
    uint64_t next_container;
    uint64_t next_id;
    uint64_t id_limit; /* the `ids` file reserves those below it */
    size_t open_count;
    uint64_t use_clock;
    atomic_bool has_garbage;
    atomic_uint_least64_t suspicions;
    bool block_missing;
    bool keep_all;
};

/* container.c: one container's files. */

int tfs_container_path(const struct tfs_blocks *store, uint64_t number, const char *suffix,
                       struct tfs_path *path, struct tfs_error *error);
/* An empty one, in no list and with no files; NULL when out of memory. */
struct tfs_container *tfs_container_new(struct tfs_blocks *store, uint64_t number);
/* Frees it and its blocks. With `lock`. */
void tfs_container_destroy(struct tfs_container *container);
int tfs_container_make_files(struct tfs_blocks *store, uint64_t number, struct tfs_error *error);
int tfs_container_remove_files(struct tfs_blocks *store, uint64_t number, struct tfs_error *error);
/* Keeps `data` open until the matching tfs_container_leave. Both with `lock`. */
int tfs_container_enter(struct tfs_container *container, struct tfs_error *error);
void tfs_container_leave(struct tfs_container *container);
/* Appends a copy of `entry` as a block with one reference. With `lock`. */
int tfs_container_add(struct tfs_container *container, const struct tfs_block_entry *entry,
                      struct tfs_block **out, struct tfs_error *error);
/* Frees a block. With `lock`. */
void tfs_container_drop(struct tfs_container *container, struct tfs_block *block);
/* Syncs one of the store's files, and remembers a failure. With `recording`. */
int tfs_container_sync_file(struct tfs_blocks *store, struct tfs_file *file,
                            struct tfs_error *error);
/* Ends the frame and durably appends it to N.metadata. With `recording`. */
int tfs_container_record(struct tfs_container *container, struct tfs_buffer *frame,
                         struct tfs_error *error);

/* ids.c: the file that keeps block ids from repeating. */

/* No id at or above `limit` was ever given out. If the file is damaged, that is the time of day. */
int tfs_block_ids_load(const struct tfs_blocks *store, uint64_t *limit, struct tfs_error *error);
int tfs_block_ids_store(const struct tfs_blocks *store, uint64_t limit, struct tfs_error *error);
/* Writes the file again from memory if it is damaged. */
int tfs_block_ids_mend(struct tfs_blocks *store, struct tfs_error *error);

/* mend.c: of N.data, in a container that has been entered. */
int tfs_container_check_header(struct tfs_container *container, struct tfs_error *error);

/* blocks.c */

/* Deals with a block that has no reference left. With `lock`. */
void tfs_block_abandon(struct tfs_block *block);
