#include "format/parquet/reader.h"

#include "base/frame.h"
#include "format/parquet/codec.h"
#include "format/parquet/dictionary.h"
#include "format/parquet/hybrid.h"
#include "format/parquet/lookup.h"

enum {
    /* The most that encoded codes, or values other than byte arrays, take in a page. */
    MAX_FIXED_BYTES = TFS_PARQUET_PAGE_ROWS * sizeof(tfs_int128),
    FIXED_ROOM_BYTES = MAX_FIXED_BYTES + TFS_SLACK_BYTES
};

int tfs_parquet_page_open(struct tfs_type type, const struct tfs_parquet_chunk *chunk,
                          struct tfs_slice stored, uint32_t crc, struct tfs_parquet_page *page,
                          struct tfs_error *error)
{
    if (tfs_crc32(0, stored.data, stored.size) != crc)
        return tfs_fail(error, EIO, "the page fails its checksum");
    struct tfs_cursor cursor = tfs_cursor_of(stored);
    page->type = type;
    page->header = tfs_parquet_header_decode(&cursor);
    page->body = tfs_cursor_bytes(&cursor, page->header.stored_bytes);
    bool compressed = page->header.is_dictionary || page->header.is_compressed;
    page->codec = compressed ? chunk->compression : TFS_COMPRESSION_NONE;
    if (page->codec == TFS_COMPRESSION_NONE && page->body.size != page->header.expanded_bytes)
        return tfs_parquet_damaged(error);
    return cursor.failed || cursor.left > 0 ? tfs_parquet_damaged(error) : 0;
}

/* The body after its levels, as it is stored. */
static struct tfs_slice stored_values(const struct tfs_parquet_page *page)
{
    size_t skipped = page->header.level_bytes;
    return (struct tfs_slice){page->body.data + skipped, page->body.size - skipped};
}

static size_t expanded_value_bytes(const struct tfs_parquet_page *page)
{
    return page->header.expanded_bytes - page->header.level_bytes;
}

static int expand_into_arena(const struct tfs_parquet_page *page, struct tfs_arena *arena,
                             struct tfs_slice *out, struct tfs_error *error)
{
    *out = stored_values(page);
    if (page->codec == TFS_COMPRESSION_NONE)
        return tfs_arena_keep(arena, out) ? 0 : tfs_no_memory(error);
    size_t size = expanded_value_bytes(page);
    char *room = tfs_arena_bytes(arena, size);
    if (room == NULL)
        return tfs_no_memory(error);
    *out = (struct tfs_slice){room, size};
    return tfs_codec_expand(page->codec, stored_values(page), room, size, error);
}

static int decode_direct(struct tfs_slice bytes, enum tfs_parquet_encoding encoding,
                         const struct tfs_parquet_values *values, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    tfs_parquet_values_decode(&cursor, encoding, values);
    return cursor.failed || cursor.left > 0 ? tfs_parquet_damaged(error) : 0;
}

int tfs_parquet_dictionary_decode(const struct tfs_parquet_page *page, struct tfs_arena *arena,
                                  struct tfs_parquet_dictionary *out, struct tfs_error *error)
{
    size_t count = page->header.count;
    if (!page->header.is_dictionary || count > TFS_DICTIONARY_MAX_VALUES)
        return tfs_parquet_damaged(error);
    void *data = tfs_arena_array(arena, count, tfs_storage_bytes(tfs_type_storage(page->type)));
    if (data == NULL)
        return tfs_no_memory(error);
    out->values =
        (struct tfs_parquet_values){tfs_parquet_type_of(page->type), count, {.data = data}};
    TFS_TRY(expand_into_arena(page, arena, &out->bytes, error));
    return decode_direct(out->bytes, TFS_PARQUET_PLAIN, &out->values, error);
}

/* Codes, or values other than byte arrays. `room` is used only if they are compressed. */
static int expand_fixed(const struct tfs_parquet_page *page, char room[FIXED_ROOM_BYTES],
                        struct tfs_slice *out, struct tfs_error *error)
{
    *out = stored_values(page);
    if (page->codec == TFS_COMPRESSION_NONE)
        return 0;
    *out = (struct tfs_slice){room, expanded_value_bytes(page)};
    if (out->size > MAX_FIXED_BYTES)
        return tfs_parquet_damaged(error);
    return tfs_codec_expand(page->codec, stored_values(page), room, out->size, error);
}

static size_t count_values(const struct tfs_parquet_page *page)
{
    return page->header.count - page->header.nulls;
}

/* Those at `count` positions, or all if `positions` is NULL. */
static int decode_codes(const struct tfs_parquet_page *page, const uint32_t *positions,
                        size_t count, uint64_t *codes, struct tfs_error *error)
{
    char room[FIXED_ROOM_BYTES];
    struct tfs_slice bytes;
    TFS_TRY(expand_fixed(page, room, &bytes, error));
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    unsigned width = tfs_cursor_u8(&cursor);
    if (positions != NULL)
        tfs_hybrid_pick(&cursor, count_values(page), width, positions, count, codes);
    else
        tfs_hybrid_decode(&cursor, codes, count_values(page), width);
    return cursor.failed || (positions == NULL && cursor.left > 0) ? tfs_parquet_damaged(error) : 0;
}

static int decode_values(const struct tfs_parquet_page *page,
                         const struct tfs_parquet_dictionary *dictionary,
                         const struct tfs_parquet_values *values, struct tfs_arena *arena,
                         struct tfs_error *error)
{
    if (tfs_parquet_page_needs_dictionary(page)) {
        uint64_t codes[TFS_PARQUET_CODES_ROOM];
        TFS_TRY(decode_codes(page, NULL, 0, codes, error));
        return tfs_parquet_look_up(dictionary, codes, values, arena, error);
    }
    char room[FIXED_ROOM_BYTES];
    struct tfs_slice bytes;
    if (values->type == TFS_PARQUET_BYTE_ARRAY)
        TFS_TRY(expand_into_arena(page, arena, &bytes, error));
    else
        TFS_TRY(expand_fixed(page, room, &bytes, error));
    return decode_direct(bytes, page->header.encoding, values, error);
}

static int pick_values(const struct tfs_parquet_page *page,
                       const struct tfs_parquet_dictionary *dictionary, const uint32_t *positions,
                       const struct tfs_parquet_values *values, struct tfs_arena *arena,
                       struct tfs_error *error)
{
    if (tfs_parquet_page_needs_dictionary(page)) {
        uint64_t codes[TFS_PARQUET_CODES_ROOM];
        TFS_TRY(decode_codes(page, positions, values->count, codes, error));
        return tfs_parquet_look_up(dictionary, codes, values, arena, error);
    }
    char room[FIXED_ROOM_BYTES];
    struct tfs_slice bytes = stored_values(page);
    bool arrays = values->type == TFS_PARQUET_BYTE_ARRAY;
    bool compressed = page->codec != TFS_COMPRESSION_NONE;
    if (compressed)
        TFS_TRY(arrays ? expand_into_arena(page, arena, &bytes, error)
                       : expand_fixed(page, room, &bytes, error));
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    tfs_parquet_values_pick(&cursor, page->header.encoding, count_values(page), positions, values);
    if (cursor.failed)
        return tfs_parquet_damaged(error);
    for (size_t i = 0; arrays && !compressed && i < values->count; i++) {
        if (!tfs_arena_keep(arena, &values->bytes[i]))
            return tfs_no_memory(error);
    }
    return 0;
}

static int decode_states(const struct tfs_parquet_page *page, uint8_t *states,
                         struct tfs_error *error)
{
    size_t rows = page->header.count;
    if (page->header.nulls == 0) {
        memset(states, TFS_SET, rows);
        return 0;
    }
    uint64_t levels[TFS_PARQUET_CODES_ROOM];
    struct tfs_cursor cursor =
        tfs_cursor_of((struct tfs_slice){page->body.data, page->header.level_bytes});
    tfs_hybrid_decode(&cursor, levels, rows, 1);
    if (cursor.failed)
        return tfs_parquet_damaged(error);
    size_t nulls = 0;
    for (size_t row = 0; row < rows; row++) {
        states[row] = levels[row] == 0 ? TFS_NULL : TFS_SET;
        nulls += levels[row] == 0;
    }
    return nulls == page->header.nulls ? 0 : tfs_parquet_damaged(error);
}

/* Moves the `count` values at the front to their rows, and zeroes the other rows. */
static inline void spread(char *values, const uint8_t *states, size_t rows, size_t count,
                          size_t value_bytes)
{
    static const tfs_int128 zero = 0;
    while (rows > count) {
        bool set = states[--rows] == TFS_SET;
        count -= set;
        const void *from = set ? values + count * value_bytes : (const void *)&zero;
        memmove(values + rows * value_bytes, from, value_bytes);
    }
}

static void spread_vector(struct tfs_vector *vector, size_t rows, size_t count)
{
    vector->has_gaps = count < rows;
    if (tfs_storage_bytes(tfs_type_storage(vector->type)) == 8)
        spread(vector->values, vector->states, rows, count, 8);
    else
        spread(vector->values, vector->states, rows, count, 16);
}

int tfs_parquet_page_decode(const struct tfs_parquet_page *page, size_t rows,
                            const struct tfs_parquet_dictionary *dictionary, struct tfs_vector *out,
                            struct tfs_arena *arena, struct tfs_error *error)
{
    if (page->header.is_dictionary || page->header.count != rows)
        return tfs_parquet_damaged(error);
    struct tfs_parquet_values values = {
        tfs_parquet_type_of(page->type), rows - page->header.nulls, {.data = out->values}};
    TFS_TRY(decode_states(page, out->states, error));
    TFS_TRY(decode_values(page, dictionary, &values, arena, error));
    spread_vector(out, rows, values.count);
    return 0;
}

int tfs_parquet_page_pick(const struct tfs_parquet_page *page, size_t rows,
                          const struct tfs_parquet_dictionary *dictionary, const uint32_t *picks,
                          size_t count, struct tfs_vector *out, struct tfs_arena *arena,
                          struct tfs_error *error)
{
    if (count == rows || page->header.is_dictionary || page->header.count != rows)
        return tfs_parquet_page_decode(page, rows, dictionary, out, arena, error);
    struct tfs_parquet_values values = {
        tfs_parquet_type_of(page->type), count, {.data = out->values}};
    uint32_t positions[TFS_PARQUET_PAGE_ROWS]; /* of the picked values, among those that are set */
    memset(out->states, TFS_SET, count);
    if (page->header.nulls > 0) {
        uint8_t states[TFS_PARQUET_PAGE_ROWS];
        TFS_TRY(decode_states(page, states, error));
        values.count = 0;
        for (uint32_t i = 0, row = 0, position = 0; i < count; i++) {
            for (; row < picks[i]; row++)
                position += states[row] == TFS_SET;
            out->states[i] = states[row];
            positions[values.count] = position;
            values.count += states[row] == TFS_SET;
        }
        picks = positions;
    }
    if (values.count > 0)
        TFS_TRY(pick_values(page, dictionary, picks, &values, arena, error));
    spread_vector(out, count, values.count);
    return 0;
}

int tfs_parquet_page_codes(const struct tfs_parquet_page *page, size_t rows, uint64_t null_code,
                           uint64_t codes[TFS_PARQUET_CODES_ROOM], struct tfs_error *error)
{
    if (page->header.is_dictionary || page->header.count != rows)
        return tfs_parquet_damaged(error);
    TFS_TRY(decode_codes(page, NULL, 0, codes, error));
    if (page->header.nulls == 0)
        return 0;
    uint8_t states[TFS_PARQUET_PAGE_ROWS];
    TFS_TRY(decode_states(page, states, error));
    for (size_t count = count_values(page); rows > count;) {
        bool set = states[--rows] == TFS_SET;
        count -= set;
        codes[rows] = set ? codes[count] : null_code;
    }
    return 0;
}

int tfs_parquet_page_expand(struct tfs_parquet_page *page, char *room, struct tfs_error *error)
{
    size_t level_bytes = page->header.level_bytes;
    bool compressed = page->codec != TFS_COMPRESSION_NONE;
    memcpy(room, page->body.data, compressed ? level_bytes : page->body.size);
    if (compressed)
        TFS_TRY(tfs_codec_expand(page->codec, stored_values(page), room + level_bytes,
                                 expanded_value_bytes(page), error));
    page->body = (struct tfs_slice){room, page->header.expanded_bytes};
    page->codec = TFS_COMPRESSION_NONE;
    return 0;
}
