#include "engine/bulk/piece.h"

#include <stdlib.h>

/* Far past what a writer makes; it bounds the space that one piece can claim. */
#define MAX_GROUP_BYTES (4096 * (uint64_t)TFS_MIB)

static size_t pieces_in(uint64_t bytes)
{
    return (bytes + TFS_PIECE_BYTES - 1) / TFS_PIECE_BYTES;
}

size_t tfs_image_piece_count(const struct tfs_rowset_image *image)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < image->parts.count; i++)
        bytes += image->parts.items[i].file.size;
    return pieces_in(bytes);
}

void tfs_image_piece_encode(struct tfs_buffer *out, const struct tfs_rowset_image *image,
                            uint64_t number, enum tfs_operation operation, size_t index)
{
    tfs_buffer_put_varint(out, number);
    tfs_buffer_put_u8(out, (uint8_t)operation);
    tfs_buffer_put_u32(out, image->rows);
    tfs_buffer_put_u32(out, image->schema_version);
    tfs_buffer_put_slice(out, tfs_buffer_slice(&image->min_key));
    tfs_buffer_put_slice(out, tfs_buffer_slice(&image->max_key));
    tfs_buffer_put_varint(out, image->parts.count);
    for (size_t i = 0; i < image->parts.count; i++) {
        tfs_buffer_put_u8(out, (uint8_t)image->parts.items[i].kind);
        tfs_buffer_put_varint(out, image->parts.items[i].column_id);
        tfs_buffer_put_varint(out, image->parts.items[i].file.size);
    }
    tfs_buffer_put_varint(out, index);

    size_t skip = index * TFS_PIECE_BYTES;
    size_t wanted = TFS_PIECE_BYTES;
    for (size_t i = 0; i < image->parts.count && wanted > 0; i++) {
        const struct tfs_buffer *file = &image->parts.items[i].file;
        size_t start = TFS_MIN(skip, file->size);
        size_t size = TFS_MIN(wanted, file->size - start);
        tfs_buffer_put(out, file->data + start, size);
        skip -= start;
        wanted -= size;
    }
}

static int get_parts(struct tfs_cursor *cursor, struct tfs_image_piece *piece, uint64_t *total,
                     struct tfs_error *error)
{
    size_t counts[TFS_PART_INDEX + 1] = {0};
    for (size_t left = tfs_cursor_count(cursor); left > 0; left--) {
        struct tfs_piece_part part;
        part.kind = tfs_cursor_u8(cursor);
        part.column_id = (uint32_t)tfs_cursor_varint(cursor);
        part.bytes = tfs_cursor_varint(cursor);
        cursor->failed |=
            part.kind > TFS_PART_INDEX || part.bytes == 0 || part.bytes > MAX_GROUP_BYTES - *total;
        if (cursor->failed)
            return 0;
        counts[part.kind]++;
        *total += part.bytes;
        TFS_TRY(TFS_PUSH(&piece->parts, part, error));
    }
    cursor->failed |=
        counts[TFS_PART_BASE] == 0 || counts[TFS_PART_BLOOM] != 1 || counts[TFS_PART_INDEX] != 1;
    return 0;
}

int tfs_image_piece_decode(struct tfs_slice bytes, struct tfs_image_piece *piece,
                           struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    uint64_t total = 0;
    *piece = (struct tfs_image_piece){.number = tfs_cursor_varint(&cursor)};
    piece->operation = tfs_cursor_u8(&cursor);
    piece->rows = tfs_cursor_u32(&cursor);
    piece->schema_version = tfs_cursor_u32(&cursor);
    piece->min_key = tfs_cursor_slice(&cursor);
    piece->max_key = tfs_cursor_slice(&cursor);
    TFS_TRY(get_parts(&cursor, piece, &total, error));
    piece->count = pieces_in(total);
    piece->index = tfs_cursor_varint(&cursor);
    piece->bytes = tfs_cursor_bytes(&cursor, cursor.left);
    if (cursor.failed || piece->operation > TFS_UPSERT || piece->rows == 0 ||
        piece->rows > TFS_GROUP_ROWS || piece->index >= piece->count ||
        piece->bytes.size != TFS_MIN(total - piece->index * TFS_PIECE_BYTES, TFS_PIECE_BYTES))
        return tfs_fail(error, EINVAL, "a piece of the batch is malformed");
    return 0;
}

void tfs_image_piece_destroy(struct tfs_image_piece *piece)
{
    free(piece->parts.items);
}
