/* A column chunk or a footer: immutable bytes that any number of Parquet files share. Safe from any
 * thread. */
#pragma once

#include "base/monitor.h"
#include "cluster/client/inspect.h"
#include "fs/read/content.h"

/* Hashes. Pieces with the same id hold the same values. */
struct tfs_piece_id {
    uint64_t slot;  /* which column of which rows; a newer chunk in a slot supersedes the older */
    uint64_t state; /* of those rows, and of the slot */
};

static inline int tfs_piece_id_compare(struct tfs_piece_id a, struct tfs_piece_id b)
{
    return a.slot != b.slot ? TFS_ORDER(a.slot, b.slot) : TFS_ORDER(a.state, b.state);
}

struct tfs_piece {
    struct tfs_piece_id id;
    struct tfs_parquet_chunk chunk; /* a footer has only `stored_bytes` and `crc` */
    uint64_t server_id;             /* that stores it; 0 if it was made here */
    atomic_bool failed;             /* a read has failed, so new files do without it */
    /* Private. */
    tfs_references references;
    struct tfs_content *bytes;
    struct tfs_monitor lock; /* held while verifying, so that reads ahead do not repeat the work */
    atomic_bool verified;
};

/* Takes `bytes`, even on failure. They are NULL for a chunk of no rows. */
int tfs_piece_create(struct tfs_env *env, struct tfs_piece_id id,
                     const struct tfs_parquet_chunk *chunk, struct tfs_content *bytes,
                     struct tfs_piece **out, struct tfs_error *error);

/* The part's stored chunk, as it is. It outlives the inspection. */
int tfs_piece_pass_through(struct tfs_env *env, struct tfs_piece_id id,
                           struct tfs_inspection *inspection,
                           const struct tfs_part_description *part, struct tfs_piece **out,
                           struct tfs_error *error);

struct tfs_piece *tfs_piece_retain(struct tfs_piece *piece);
/* Accepts NULL. */
void tfs_piece_release(struct tfs_piece *piece);

/* Of a stored piece: false if its server no longer gives a byte of it. */
bool tfs_piece_answers(struct tfs_piece *piece);

/* Not every Parquet reader checks page CRCs, so each read of a stored piece verifies its pages, and
 * the first read of another verifies it whole. EIO if it is damaged or lost. */
int tfs_piece_read(struct tfs_piece *piece, uint64_t offset, char *data, size_t size,
                   struct tfs_error *error);
