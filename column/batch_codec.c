/* docs/storage-format.md draws the layout. */
#include "column/batch_codec.h"

#include "column/coded.h"
#include "column/packed.h"

#include <assert.h>
#include <stdlib.h>

/* A column of equal values takes no bytes for each row, so a few damaged bytes could ask for any
 * amount of memory. A batch of more cells than this spends at least one byte on each. */
#define MAX_FREE_CELLS ((uint64_t)1 << 20)

enum {
    STORED_PARTS = TFS_WITH_OPERATIONS | TFS_WITH_LINES,
    MIXED_FLAGS = 0xff,
    HALVES = 2, /* the words in a wide value or a slice */
    SHORT_VALUE_BYTES = 32,
    PREFETCH_ROWS = 48
};

/* One byte if they are all equal; otherwise MIXED_FLAGS, then a byte for each row. */
static void encode_flags(struct tfs_buffer *out, const uint8_t *flags, size_t rows)
{
    bool equal = rows > 0 && memcmp(flags, flags + 1, rows - 1) == 0;
    tfs_buffer_put_u8(out, equal ? flags[0] : MIXED_FLAGS);
    if (!equal)
        tfs_buffer_put(out, flags, rows);
}

static void concatenate(struct tfs_buffer *out, const struct tfs_slice *values, size_t rows)
{
    size_t total = 0;
    for (size_t row = 0; row < rows; row++)
        total += values[row].size;
    char *next = tfs_buffer_reserve(out, total);
    if (next == NULL)
        return;
    out->size += total;
    for (size_t row = 0; row < rows; row++) {
        /* After a sort, each value is a cache miss. */
        __builtin_prefetch(values[TFS_MIN(row + PREFETCH_ROWS, rows - 1)].data);
        struct tfs_slice value = values[row];
        /* Both sides have slack, and a copy of a fixed size needs no call. */
        if (value.size > SHORT_VALUE_BYTES)
            memcpy(next, value.data, value.size);
        else if (value.size > 0)
            memcpy(next, value.data, SHORT_VALUE_BYTES);
        next += value.size;
    }
}

static void encode_vector(struct tfs_buffer *out, const struct tfs_vector *vector, size_t rows,
                          unsigned min_width, bool with_codes)
{
    encode_flags(out, vector->states, rows);
    switch (tfs_type_storage(vector->type)) {
    case TFS_STORE_BYTES:
        if (with_codes && tfs_coded_encode(out, vector->bytes, rows))
            break;
        tfs_packed_encode(out, &vector->bytes->size, HALVES, rows, min_width);
        concatenate(out, vector->bytes, rows);
        break;
    case TFS_STORE_WIDE:
        tfs_packed_encode(out, vector->integers, HALVES, rows, min_width);
        tfs_packed_encode(out, vector->integers + 1, HALVES, rows, 0);
        break;
    default:
        tfs_packed_encode(out, vector->values, 1, rows, min_width);
    }
}

static void encode_batch(struct tfs_buffer *out, const struct tfs_batch *batch, bool with_codes)
{
    assert(batch->vector_count > 0 || batch->rows <= MAX_FREE_CELLS);
    tfs_buffer_put_varint(out, batch->rows);
    tfs_buffer_put_u8(out, (batch->operations != NULL ? TFS_WITH_OPERATIONS : 0) |
                               (batch->lines != NULL ? TFS_WITH_LINES : 0));
    tfs_buffer_put_varint(out, batch->vector_count);
    for (size_t i = 0; i < batch->vector_count; i++) {
        tfs_buffer_put_varint(out, batch->vectors[i].column_id);
        tfs_type_encode(out, batch->vectors[i].type);
    }
    if (batch->operations != NULL)
        encode_flags(out, batch->operations, batch->rows);
    if (batch->lines != NULL)
        tfs_packed_encode(out, batch->lines, 1, batch->rows, 0);
    unsigned min_width = batch->rows * batch->vector_count > MAX_FREE_CELLS;
    for (size_t i = 0; i < batch->vector_count; i++)
        encode_vector(out, &batch->vectors[i], batch->rows, min_width, with_codes);
}

void tfs_batch_encode(struct tfs_buffer *out, const struct tfs_batch *batch)
{
    encode_batch(out, batch, false);
}

void tfs_batch_encode_tightly(struct tfs_buffer *out, const struct tfs_batch *batch)
{
    encode_batch(out, batch, true);
}

/* Returns the flag that all rows share, or MIXED_FLAGS. */
static uint8_t decode_flags(struct tfs_cursor *cursor, uint8_t *flags, size_t rows, uint8_t lowest,
                            uint8_t highest)
{
    uint8_t shared = tfs_cursor_u8(cursor);
    if (shared != MIXED_FLAGS) {
        cursor->failed |= shared < lowest || shared > highest;
        memset(flags, shared, rows);
        return shared;
    }
    tfs_cursor_copy(cursor, flags, rows);
    bool wrong = false;
    for (size_t row = 0; row < rows; row++)
        wrong |= flags[row] < lowest || flags[row] > highest;
    cursor->failed |= wrong;
    return shared;
}

static int decode_bytes(struct tfs_cursor *cursor, struct tfs_slice *values, size_t rows,
                        struct tfs_arena *arena, struct tfs_error *error)
{
    if (tfs_coded_is_next(cursor))
        return tfs_coded_decode(cursor, values, rows, arena, error);
    tfs_packed_decode(cursor, &values->size, HALVES, rows);
    if (cursor->failed)
        return 0;
    size_t total = 0;
    bool overflows = false;
    for (size_t row = 0; row < rows; row++)
        overflows |= __builtin_add_overflow(total, values[row].size, &total);
    cursor->failed |= overflows;
    struct tfs_slice all = tfs_cursor_bytes(cursor, total);
    if (cursor->failed)
        return 0;
    if (!tfs_arena_keep(arena, &all))
        return tfs_no_memory(error);
    for (size_t row = 0; row < rows; row++) {
        values[row].data = all.data;
        all.data += values[row].size;
    }
    return 0;
}

static void clear_gaps(struct tfs_vector *vector, size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        if (vector->states[row] != TFS_SET)
            tfs_vector_put(vector, row,
                           (struct tfs_datum){.value.wide = 0, .state = vector->states[row]});
}

static int decode_vector(struct tfs_cursor *cursor, struct tfs_vector *vector, size_t rows,
                         struct tfs_arena *arena, struct tfs_error *error)
{
    uint8_t shared_state = decode_flags(cursor, vector->states, rows, TFS_SET, TFS_ABSENT);
    switch (tfs_type_storage(vector->type)) {
    case TFS_STORE_BYTES:
        TFS_TRY(decode_bytes(cursor, vector->bytes, rows, arena, error));
        break;
    case TFS_STORE_WIDE:
        tfs_packed_decode(cursor, vector->integers, HALVES, rows);
        tfs_packed_decode(cursor, vector->integers + 1, HALVES, rows);
        break;
    default:
        tfs_packed_decode(cursor, vector->values, 1, rows);
    }
    if (shared_state != TFS_SET)
        clear_gaps(vector, rows);
    return 0;
}

static bool is_plausible(uint64_t rows, size_t vector_count, size_t input_bytes)
{
    if (vector_count > TFS_MAX_COLUMNS + 1 || rows > UINT32_MAX)
        return false;
    if (vector_count == 0)
        return rows <= MAX_FREE_CELLS;
    return rows * vector_count <= TFS_MAX(MAX_FREE_CELLS, input_bytes);
}

/* Reads the vectors' ids and types, and makes a batch of them. */
static int decode_shape(struct tfs_cursor *cursor, uint64_t rows, unsigned parts,
                        struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_batch model = {.vector_count = tfs_cursor_count(cursor)};
    cursor->failed |= !is_plausible(rows, model.vector_count, cursor->left);
    TFS_TRY(tfs_cursor_check(cursor, "a batch", error));
    model.vectors = calloc(model.vector_count + 1, sizeof *model.vectors);
    if (model.vectors == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < model.vector_count; i++) {
        uint64_t id = tfs_cursor_varint(cursor);
        cursor->failed |= id > UINT32_MAX;
        model.vectors[i].column_id = (uint32_t)id;
        model.vectors[i].type = tfs_type_decode(cursor);
    }
    int code = tfs_cursor_check(cursor, "a batch", error);
    if (code == 0)
        code = tfs_batch_create_like(&model, rows, parts, out, error);
    free(model.vectors);
    return code;
}

static int decode_rows(struct tfs_cursor *cursor, struct tfs_batch *batch, unsigned stored,
                       struct tfs_error *error)
{
    size_t rows = batch->rows = batch->capacity;
    if (stored & TFS_WITH_OPERATIONS)
        decode_flags(cursor, batch->operations, rows, TFS_INSERT, TFS_DELETE);
    if (stored & TFS_WITH_LINES)
        tfs_packed_decode(cursor, batch->lines, 1, rows);
    else if (batch->lines != NULL)
        memset(batch->lines, 0, rows * sizeof *batch->lines);
    for (size_t i = 0; i < batch->vector_count && !cursor->failed; i++)
        TFS_TRY(decode_vector(cursor, &batch->vectors[i], rows, &batch->arena, error));
    return tfs_cursor_check(cursor, "a batch", error);
}

int tfs_batch_decode(struct tfs_cursor *cursor, unsigned parts, struct tfs_batch **out,
                     struct tfs_error *error)
{
    uint64_t rows = tfs_cursor_varint(cursor);
    unsigned stored = tfs_cursor_u8(cursor);
    cursor->failed |= (stored & ~STORED_PARTS) != 0;
    struct tfs_batch *batch = NULL;
    TFS_TRY(decode_shape(cursor, rows, parts | stored, &batch, error));
    int code = decode_rows(cursor, batch, stored, error);
    if (code != 0) {
        tfs_batch_destroy(batch);
        return code;
    }
    *out = batch;
    return 0;
}
