#include "engine/bulk/piece.h"

#include "engine/cfile/cfile.h"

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

/* All that comes before its `part_count` parts. */
static void put_group(struct tfs_buffer *out, const struct tfs_image_piece *group,
                      size_t part_count)
{
    tfs_buffer_put_varint(out, group->number);
    tfs_buffer_put_u8(out, (uint8_t)group->operation);
    tfs_buffer_put_u32(out, group->rows);
    tfs_buffer_put_u32(out, group->schema_version);
    tfs_buffer_put_slice(out, group->min_key);
    tfs_buffer_put_slice(out, group->max_key);
    tfs_buffer_put_varint(out, part_count);
}

static void put_part(struct tfs_buffer *out, enum tfs_part_kind kind, uint32_t column_id,
                     uint64_t bytes)
{
    tfs_buffer_put_u8(out, (uint8_t)kind);
    tfs_buffer_put_varint(out, column_id);
    tfs_buffer_put_varint(out, bytes);
}

void tfs_image_piece_encode(struct tfs_buffer *out, const struct tfs_rowset_image *image,
                            uint64_t number, enum tfs_operation operation, size_t index)
{
    struct tfs_image_piece group = {number,
                                    operation,
                                    image->rows,
                                    image->schema_version,
                                    .min_key = tfs_buffer_slice(&image->min_key),
                                    .max_key = tfs_buffer_slice(&image->max_key)};
    put_group(out, &group, image->parts.count);
    for (size_t i = 0; i < image->parts.count; i++)
        put_part(out, image->parts.items[i].kind, image->parts.items[i].column_id,
                 image->parts.items[i].file.size);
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

static void describe_staged(struct tfs_buffer *out, const struct tfs_staged_group *staged)
{
    const struct tfs_rowset *rowset = staged->rowset;
    struct tfs_image_piece group = {
        staged->number,         staged->operation,          rowset->rows,
        rowset->schema_version, .min_key = rowset->min_key, .max_key = rowset->max_key};
    size_t part_count = 0;
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++)
        part_count += rowset->parts[kind].count;
    put_group(out, &group, part_count);
    for (enum tfs_part_kind kind = 0; kind <= TFS_PART_REDO; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            const struct tfs_part *part = &rowset->parts[kind].items[i];
            put_part(out, kind, part->column_id, tfs_block_place(part->block)->length);
        }
    }
}

static int read_stretch(struct tfs_cache *cache, const struct tfs_rowset *rowset, size_t index,
                        struct tfs_buffer *out, struct tfs_error *error)
{
    uint64_t skip = index * TFS_PIECE_BYTES;
    size_t wanted = TFS_PIECE_BYTES;
    if (tfs_buffer_reserve(out, wanted) == NULL)
        return tfs_no_memory(error);
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            struct tfs_block *block = rowset->parts[kind].items[i].block;
            uint64_t start = TFS_MIN(skip, tfs_block_place(block)->length);
            size_t size = TFS_MIN(wanted, tfs_block_place(block)->length - start);
            if (size > 0)
                TFS_TRY(
                    tfs_cfile_read_stored(cache, block, start, out->data + out->size, size, error));
            out->size += size;
            skip -= start;
            wanted -= size;
        }
    }
    return 0;
}

int tfs_staged_recall_piece(const struct tfs_staged *staged, struct tfs_slice key,
                            struct tfs_piece_place from, struct tfs_buffer *out,
                            struct tfs_error *error)
{
    const struct tfs_staged_group *next = NULL;
    for (size_t i = 0; i < staged->groups.count; i++) {
        const struct tfs_staged_group *group = &staged->groups.items[i];
        bool passed = group->number < from.number ||
                      (group->number == from.number &&
                       from.index >= pieces_in(tfs_rowset_bytes(group->rowset)));
        if (!passed && tfs_slice_compare(group->rowset->max_key, key) >= 0 &&
            (next == NULL || group->number < next->number))
            next = group;
    }
    if (next == NULL)
        return 0;
    size_t index = next->number == from.number ? from.index : 0;
    describe_staged(out, next);
    tfs_buffer_put_varint(out, index);
    return read_stretch(staged->keys->runtime->cache, next->rowset, index, out, error);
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
