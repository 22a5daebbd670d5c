/* A bulk batch whose pieces are arriving. Each goes straight to its place in its group's blocks. It
 * is shared by counting references, and safe from any thread. */
#pragma once

#include "base/monitor.h"
#include "engine/bulk/piece.h"

struct tfs_arrival {
    struct tfs_staged_group group;
    struct tfs_buffer written; /* a byte for each piece: 1 once it is in the blocks */
};

struct tfs_staging {
    struct tfs_batch_id id;
    atomic_bool logged; /* all its pieces are entries of the log */
    tfs_references references;

    struct tfs_monitor lock; /* guards this group */
    TFS_LIST(struct tfs_arrival) arrivals;
    uint64_t written_pieces, expected_pieces;
    struct tfs_staged *sealed;

    /* Guarded by the lock of the tablet that has it. */
    bool kept;     /* in the manifest */
    size_t claims; /* commits that are being made of it */
    int64_t renewed_us;
};

int tfs_staging_create(struct tfs_env *env, struct tfs_batch_id id, bool logged,
                       struct tfs_staging **out, struct tfs_error *error);
struct tfs_staging *tfs_staging_retain(struct tfs_staging *staging);
/* Accepts NULL. */
void tfs_staging_release(struct tfs_staging *staging);

/* Writes a piece, unless it has been, and does not sync it. EINVAL if it is malformed, or
 * contradicts an earlier one. After any failure it may be given again. */
int tfs_staging_add(struct tfs_staging *staging, struct tfs_site *site, struct tfs_slice piece,
                    struct tfs_error *error);
/* Adds a group as a manifest recorded it, and takes its rowset even on failure. */
int tfs_staging_restore(struct tfs_staging *staging, struct tfs_staged_group group,
                        struct tfs_slice written, struct tfs_error *error);

/* A reference to the sealed batch. ECANCELED unless its groups are whole, in `pieces` pieces. */
int tfs_staging_seal(struct tfs_staging *staging, uint64_t pieces, struct tfs_runtime *runtime,
                     const struct tfs_schema *schema, struct tfs_staged **out,
                     struct tfs_error *error);

/* It holds a reference to each. */
typedef TFS_LIST(struct tfs_staging *) tfs_stagings;

/* NULL if there is none. */
struct tfs_staging *tfs_stagings_find(const tfs_stagings *stagings, struct tfs_batch_id id);
/* Takes another reference. */
int tfs_stagings_add(tfs_stagings *stagings, struct tfs_staging *staging, struct tfs_error *error);
void tfs_stagings_remove(tfs_stagings *stagings, struct tfs_batch_id id);
/* Leaves an empty list. */
void tfs_stagings_destroy(tfs_stagings *stagings);
