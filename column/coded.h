/* Short bytes values of which few differ, as a list of those and a byte for each row.
 *
 *     TFS_CODED_MARK  count:u8  (size:u8 bytes)[count]  code:u8[rows]
 *
 * The mark is no width of column/packed.h, so its first byte tells the two forms apart. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"

enum {
    TFS_CODED_MARK = 0xfe,
    TFS_MAX_CODES = 32,
    TFS_MAX_CODED_BYTES = 32 /* of a value */
};

/* Appends nothing, and returns false, if the values are too many, too long, or too short to gain.
 */
bool tfs_coded_encode(struct tfs_buffer *out, const struct tfs_slice *values, size_t rows);

static inline bool tfs_coded_is_next(const struct tfs_cursor *cursor)
{
    return cursor->left > 0 && (uint8_t)*cursor->next == TFS_CODED_MARK;
}

/* Equal values share their bytes, which lie in `arena`. Damage fails the cursor. */
int tfs_coded_decode(struct tfs_cursor *cursor, struct tfs_slice *values, size_t rows,
                     struct tfs_arena *arena, struct tfs_error *error);
