/* A batch's deletes of one row, one family of a row, or one cell. However many there are, a key is
 * judged in logarithmic time. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

struct tfs_delete_mark {
    int64_t timestamp;
    int64_t order;
};

/* Timestamps descend. */
typedef TFS_LIST(struct tfs_delete_mark) tfs_delete_marks;

/* All zero covers nothing. */
struct tfs_deletes {
    struct tfs_buffer end;      /* of the keys */
    struct tfs_buffer families; /* u32 ids, or empty for all */
    tfs_delete_marks untils;    /* orders ascend */
    tfs_delete_marks points;
};

/* Forgets the deletes so far, unless they have the same end. */
int tfs_deletes_begin(struct tfs_deletes *deletes, struct tfs_slice end, struct tfs_slice families,
                      struct tfs_error *error);
void tfs_deletes_destroy(struct tfs_deletes *deletes);

/* Of the versions up to the timestamp, or of the one at it. They come as a batch's lines are
 * sorted: untils as they were written, and the others newest first. */
int tfs_deletes_add(struct tfs_deletes *deletes, bool until, struct tfs_delete_mark mark,
                    struct tfs_error *error);

/* True if one that was written after `order` covers the key, which must not be below their lines.
 */
bool tfs_deletes_cover(const struct tfs_deletes *deletes, uint32_t family_id, struct tfs_slice key,
                       int64_t order);
