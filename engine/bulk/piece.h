/* A group of a bulk batch travels as pieces. Each describes the whole group and holds one stretch
 * of its files, so they may arrive in any order, and twice. */
#pragma once

#include "engine/bulk/staged.h"

#define TFS_PIECE_BYTES TFS_MIB

size_t tfs_image_piece_count(const struct tfs_rowset_image *image);

/* Appends piece `index`. `number` and `operation` are as in struct tfs_staged_group. */
void tfs_image_piece_encode(struct tfs_buffer *out, const struct tfs_rowset_image *image,
                            uint64_t number, enum tfs_operation operation, size_t index);

/* Names a piece of a batch. They are ordered by group, and then by index. */
struct tfs_piece_place {
    uint64_t number;
    size_t index;
};

/* Appends the first piece, from `from` on, of the groups that have a key at or above `key`, or
 * nothing if there is none. It is read from the sealed batch's blocks, and checked. */
int tfs_staged_recall_piece(const struct tfs_staged *staged, struct tfs_slice key,
                            struct tfs_piece_place from, struct tfs_buffer *out,
                            struct tfs_error *error);

struct tfs_piece_part {
    enum tfs_part_kind kind;
    uint32_t column_id;
    uint64_t bytes;
};

/* Its slices point into what was decoded. */
struct tfs_image_piece {
    uint64_t number;
    enum tfs_operation operation;
    uint32_t rows, schema_version;
    struct tfs_slice min_key, max_key;
    TFS_LIST(struct tfs_piece_part) parts;
    size_t index, count;
    struct tfs_slice bytes; /* of the parts laid end to end, from index * TFS_PIECE_BYTES */
};

/* EINVAL if it is malformed. Destroy it even if this fails. */
int tfs_image_piece_decode(struct tfs_slice bytes, struct tfs_image_piece *piece,
                           struct tfs_error *error);
void tfs_image_piece_destroy(struct tfs_image_piece *piece);
