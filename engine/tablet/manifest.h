/* A tablet's manifest as plain data, and its bytes. Private to this folder. */
#pragma once

#include "engine/tablet/state.h"

struct tfs_stored_part {
    enum tfs_part_kind kind;
    uint64_t block_id;
    uint32_t column_id;
    struct tfs_delta_summary deltas;
};

struct tfs_stored_rowset {
    uint64_t id;
    uint32_t rows, foreign_rows, schema_version;
    uint64_t born, retired;
    struct tfs_slice min_key, max_key;
    size_t part_count;
    struct tfs_stored_part *parts;
    /* Of a staged one. */
    uint64_t number;
    enum tfs_operation operation;
    struct tfs_slice written; /* as in struct tfs_arrival */
};

struct tfs_stored_rowsets {
    size_t count;
    struct tfs_stored_rowset *items;
};

struct tfs_stored_staging {
    struct tfs_batch_id id;
    bool logged;
    struct tfs_stored_rowsets groups;
};

/* Its slices point into the file. */
struct tfs_manifest {
    uint64_t tablet_id, epoch, next_rowset_id;
    struct tfs_tablet_origin origin;
    struct tfs_slice lower; /* of its keys; `split.key` is the upper bound, and may be a parent's */
    struct tfs_split split;
    struct tfs_checkpoint checkpoint;
    struct tfs_history history;
    struct tfs_swept swept;
    struct tfs_stored_rowsets stores[TFS_STORES];
    struct tfs_slice carried; /* as in engine/compact/carry.h */
    TFS_LIST(struct tfs_stored_staging) stagings;
    struct tfs_arena arena;
};

/* With the turn: appends the tablet as of `flushed`, and lists the blocks that this names. */
int tfs_manifest_encode(struct tfs_tablet *tablet, struct tfs_buffer *out, tfs_block_list *named,
                        struct tfs_error *error);

/* Destroy it even if this fails. */
int tfs_manifest_decode(struct tfs_slice file, int64_t now_us, struct tfs_manifest *manifest,
                        struct tfs_error *error);
void tfs_manifest_destroy(struct tfs_manifest *manifest);

/* Makes a tablet that was just created what the manifest says, with blocks from `source`. */
int tfs_tablet_adopt(struct tfs_tablet *tablet, const struct tfs_manifest *manifest,
                     struct tfs_block_source source, struct tfs_error *error);
