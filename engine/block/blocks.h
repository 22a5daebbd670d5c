/* Immutable blocks of bytes, kept in a few container files. Safe from any thread.
 *
 * A block lives while anything holds a reference to it. Whoever names one in a file must hold a
 * reference for as long as that file might be read. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/runtime.h"

struct tfs_blocks;
struct tfs_block;

/* What a block was made for, to show to people. */
struct tfs_block_label {
    uint64_t table_id;
    uint64_t tablet_id;
    uint64_t rowset_id;
    const char *part; /* "base", "bloom", "adhoc_index", "undo" or "redo" */
};

struct tfs_block_place {
    uint64_t id; /* never 0, and never that of another block that a file may name */
    uint64_t container;
    uint64_t offset;
    uint64_t length;
};

/* Opens the containers in `directory`, which is made if missing. Their blocks start with no
 * references, and are kept until tfs_blocks_reclaim. Damaged records are logged as errors, and
 * lose only their own blocks. */
int tfs_blocks_open(struct tfs_runtime *runtime, const char *directory, struct tfs_blocks **out,
                    struct tfs_error *error);
/* Takes a reference to a stored block. EIO, naming it, if there is none. */
int tfs_blocks_find(struct tfs_blocks *blocks, uint64_t id, struct tfs_block **out,
                    struct tfs_error *error);
/* Ends start-up: blocks that nobody holds become garbage, as do bytes with no record. After a
 * failed tfs_blocks_find it frees nothing, since those bytes may be the only copy. */
void tfs_blocks_reclaim(struct tfs_blocks *blocks);
/* Begins shut-down: from now on a block that loses its last reference stays on disk. */
void tfs_blocks_keep_all(struct tfs_blocks *blocks);
/* Every reference must have been released. */
void tfs_blocks_destroy(struct tfs_blocks *blocks);

/* Writes a block, and gives the caller its one reference. It is not yet durable. */
int tfs_blocks_create(struct tfs_blocks *blocks, struct tfs_slice bytes,
                      const struct tfs_block_label *label, struct tfs_block **out,
                      struct tfs_error *error);
/* The same for a block of `length` bytes, at least one, that tfs_block_write fills later. */
int tfs_blocks_allocate(struct tfs_blocks *blocks, uint64_t length,
                        const struct tfs_block_label *label, struct tfs_block **out,
                        struct tfs_error *error);
/* Fills part of such a block, even after a restart. Each byte must only ever get one value. */
int tfs_block_write(struct tfs_block *block, uint64_t offset, struct tfs_slice bytes,
                    struct tfs_error *error);
/* Makes every block created or filled so far durable. Once an fsync has failed, it always fails. */
int tfs_blocks_sync(struct tfs_blocks *blocks, struct tfs_error *error);
/* Records the deletion of garbage and gives its space back. Quick when there is none. */
int tfs_blocks_collect(struct tfs_blocks *blocks, struct tfs_error *error);

struct tfs_block *tfs_block_retain(struct tfs_block *block);
/* The last release makes the block garbage; it does no I/O. Accepts NULL. */
void tfs_block_release(struct tfs_block *block);
const struct tfs_block_place *tfs_block_place(const struct tfs_block *block);
/* EIO if the range is not inside the block. The checksums are in what the block holds. */
int tfs_block_read(struct tfs_block *block, uint64_t offset, void *data, size_t size,
                   struct tfs_error *error);

/* A block is a suspect from when a read finds it damaged until it is acquitted. */

/* Makes it one if `code` is EIO, and returns `code`. */
int tfs_block_blame(struct tfs_block *block, int code);
void tfs_block_acquit(struct tfs_block *block);
bool tfs_block_is_suspect(const struct tfs_block *block);
/* Rises with each blame, since a split may have given a suspect to another tablet. */
uint64_t tfs_blocks_suspicions(const struct tfs_blocks *blocks);

/* Writes damaged records and headers again from memory: those that opening found, unless a block is
 * missing, and with `all` those that it finds by reading them. It also mends `ids`. */
int tfs_blocks_mend(struct tfs_blocks *blocks, bool all, struct tfs_error *error);
/* Says that nothing needs the missing blocks any more, so reclaiming and mending may go ahead. */
void tfs_blocks_write_off(struct tfs_blocks *blocks);

struct tfs_container_info {
    uint64_t number;
    uint64_t data_bytes; /* the size of N.data, holes included */
    uint64_t live_bytes;
};

/* By ascending number, in `arena`. */
int tfs_blocks_containers(struct tfs_blocks *blocks, struct tfs_arena *arena,
                          struct tfs_container_info **containers, size_t *count,
                          struct tfs_error *error);
/* Raw bytes of N.data. ENOENT if there is no such container. */
int tfs_blocks_read_container(struct tfs_blocks *blocks, uint64_t container, uint64_t offset,
                              void *data, size_t size, struct tfs_error *error);

struct tfs_block_record {
    struct tfs_block_place place;
    struct tfs_block_label label;
    bool live;
};

/* Calls `visit` for each block that the container records, by offset. */
int tfs_blocks_visit_container(struct tfs_blocks *blocks, uint64_t container,
                               void (*visit)(void *context, const struct tfs_block_record *),
                               void *context, struct tfs_error *error);
