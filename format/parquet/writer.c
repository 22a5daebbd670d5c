#include "format/parquet/writer.h"

#include "base/frame.h"
#include "format/parquet/codec.h"
#include "format/parquet/header.h"
#include "format/parquet/hybrid.h"

#include <assert.h>

#define USUAL_DICTIONARY_BYTES TFS_MIB
#define LONG_CHUNK_BYTES (8 * TFS_MIB)
#define MAX_DICTIONARY_BYTES (4 * TFS_MAX_VALUE_BYTES)

enum {
    /* Fewer values than this never begin a dictionary. */
    MIN_DICTIONARY_PAGE_VALUES = 8,
    /* A dictionary is given up unless a page's first values hold this many repeats. */
    SAMPLE_VALUES = 1024,
    MIN_SAMPLE_REPEATS = 16,
    /* The pages that are expected to share what a full page adds to the dictionary. */
    SHARING_PAGES = 12,
    /* Once there is a dictionary, a page is weighed only if more than one value in this is new. */
    NEW_VALUE_RATIO = 4,

    MIN_COMPRESSED_BYTES = 128,
    /* Compression pays if it saves one part in this. */
    SAVING_RATIO = 8,
    MAX_SKIPPED_PAGES = 31
};

/* A page on its way. */
struct draft {
    const uint8_t *states;
    struct tfs_parquet_values values;
    size_t plain_bytes;
    struct tfs_parquet_header header;
    uint64_t codes[TFS_PARQUET_PAGE_ROWS];
    union tfs_parquet_page_values scratch;
};

void tfs_parquet_writer_init(struct tfs_parquet_writer *writer, const struct tfs_column *column)
{
    enum tfs_parquet_type type = tfs_parquet_type_of(column->type);
    bool forced = column->encoding == TFS_ENCODING_DICTIONARY;
    bool plain = column->encoding == TFS_ENCODING_PLAIN;
    *writer = (struct tfs_parquet_writer){
        .type = column->type,
        .direct = plain ? TFS_PARQUET_PLAIN : tfs_parquet_delta_encoding(type),
        .codec = column->compression == TFS_COMPRESSION_DEFAULT ? TFS_COMPRESSION_LZ4
                                                                : column->compression,
        .dictionary_open =
            type != TFS_PARQUET_BOOLEAN && (forced || column->encoding == TFS_ENCODING_AUTO),
        .dictionary_forced = forced,
        .chunk.compression = TFS_COMPRESSION_NONE,
    };
}

void tfs_parquet_writer_destroy(struct tfs_parquet_writer *writer)
{
    tfs_dictionary_destroy(&writer->dictionary);
    tfs_buffer_destroy(&writer->pages);
    tfs_arena_destroy(&writer->arena);
}

static inline size_t copy_set_values(char *to, const char *from, const uint8_t *states, size_t rows,
                                     size_t value_bytes)
{
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        memcpy(to + count * value_bytes, from + row * value_bytes, value_bytes);
        count += states[row] == TFS_SET;
    }
    return count;
}

static void begin_draft(struct draft *draft, struct tfs_type type, const struct tfs_vector *vector,
                        size_t start, size_t rows)
{
    size_t value_bytes = tfs_storage_bytes(tfs_type_storage(type));
    char *first = (char *)vector->values + start * value_bytes;
    draft->states = vector->states + start;
    draft->values = (struct tfs_parquet_values){tfs_parquet_type_of(type), rows, {.data = first}};
    if (vector->has_gaps) {
        char *dense = (char *)&draft->scratch;
        draft->values.data = dense;
        draft->values.count = value_bytes == 8
                                  ? copy_set_values(dense, first, draft->states, rows, 8)
                                  : copy_set_values(dense, first, draft->states, rows, 16);
    }
    draft->plain_bytes = tfs_parquet_plain_bytes(&draft->values);
    draft->header = (struct tfs_parquet_header){
        .count = (uint32_t)rows,
        .nulls = (uint32_t)(rows - draft->values.count),
        .encoding = TFS_PARQUET_PLAIN,
    };
}

/* Some readers mishandle a width of 0. */
static unsigned code_width(const struct tfs_parquet_writer *writer)
{
    return tfs_bits_width((writer->dictionary.count - 1) | 1);
}

/* Finds the codes of the page's values, unless the dictionary overflows or they hardly repeat. */
static int find_codes(struct tfs_parquet_writer *writer, struct draft *draft, bool *found,
                      struct tfs_error *error)
{
    struct tfs_dictionary_builder *dictionary = &writer->dictionary;
    /* Long values that repeat within a page are worth a larger dictionary. */
    size_t limit_bytes = TFS_MAX(USUAL_DICTIONARY_BYTES, draft->plain_bytes / 2);
    limit_bytes = TFS_MIN(limit_bytes, MAX_DICTIONARY_BYTES);
    size_t known = dictionary->count;

    struct tfs_parquet_values part = draft->values;
    part.count = TFS_MIN(part.count, (size_t)SAMPLE_VALUES);
    TFS_TRY(tfs_dictionary_add(dictionary, &part, limit_bytes, draft->codes, found, error));
    if (!writer->dictionary_forced &&
        dictionary->count - known > SAMPLE_VALUES - MIN_SAMPLE_REPEATS)
        *found = false;
    if (!*found || part.count == draft->values.count)
        return 0;
    part.data = (char *)part.data + part.count * tfs_storage_bytes(tfs_type_storage(writer->type));
    part.count = draft->values.count - SAMPLE_VALUES;
    return tfs_dictionary_add(dictionary, &part, limit_bytes, draft->codes + SAMPLE_VALUES, found,
                              error);
}

/* What the page would take without the dictionary. Deltas are measured by encoding them. */
static size_t direct_bytes(struct tfs_parquet_writer *writer, const struct draft *draft)
{
    if (writer->direct != TFS_PARQUET_DELTA_BINARY_PACKED)
        return draft->plain_bytes;
    char *room = tfs_buffer_reserve(
        &writer->pages,
        tfs_parquet_values_bound(writer->direct, draft->values.count, draft->plain_bytes));
    if (room == NULL)
        return 0;
    return (size_t)(tfs_parquet_values_encode(room, writer->direct, &draft->values) - room);
}

/* The dictionary had `known` values in `known_bytes` before this page. */
static bool dictionary_pays(struct tfs_parquet_writer *writer, const struct draft *draft,
                            size_t known, size_t known_bytes)
{
    size_t count = draft->values.count;
    size_t added = writer->dictionary.count - known;
    if (writer->dictionary_forced || added <= 1 || (known > 0 && added <= count / NEW_VALUE_RATIO))
        return true;
    bool more_follow = draft->header.count > TFS_PARQUET_PAGE_ROWS / 2;
    size_t added_bytes = writer->dictionary.plain.size - known_bytes;
    size_t bytes = count * code_width(writer) / 8 + added_bytes / (more_follow ? SHARING_PAGES : 1);
    return bytes <= direct_bytes(writer, draft);
}

/* Once a page with values has done without the dictionary, so do all that follow. */
static int choose_encoding(struct tfs_parquet_writer *writer, struct draft *draft,
                           struct tfs_error *error)
{
    size_t known = writer->dictionary.count;
    size_t known_bytes = writer->dictionary.plain.size;
    if (draft->values.count == 0)
        return 0;
    bool coded = writer->dictionary_open && (writer->dictionary_forced || known > 0 ||
                                             draft->values.count >= MIN_DICTIONARY_PAGE_VALUES);
    if (coded)
        TFS_TRY(find_codes(writer, draft, &coded, error));
    writer->dictionary_open = coded && dictionary_pays(writer, draft, known, known_bytes);
    if (!writer->dictionary_open)
        tfs_dictionary_seal(&writer->dictionary, known, known_bytes);
    draft->header.encoding = writer->dictionary_open ? TFS_PARQUET_RLE_DICTIONARY : writer->direct;
    writer->chunk.encodings |= 1U << draft->header.encoding;
    return 0;
}

/* A body is made in a buffer's spare room, after a gap for its header. */
static char *reserve_body(struct tfs_buffer *out, size_t bytes)
{
    char *room = tfs_buffer_reserve(out, TFS_PARQUET_MAX_HEADER_BYTES + bytes);
    return room == NULL ? NULL : room + TFS_PARQUET_MAX_HEADER_BYTES;
}

static char *put_levels(char *out, const struct draft *draft)
{
    size_t rows = draft->header.count;
    if (draft->header.nulls == 0 || draft->header.nulls == rows)
        return tfs_hybrid_encode_run(out, draft->header.nulls == 0, rows, 1);
    uint64_t levels[TFS_PARQUET_PAGE_ROWS];
    for (size_t row = 0; row < rows; row++)
        levels[row] = draft->states[row] == TFS_SET;
    return tfs_hybrid_encode(out, levels, rows, 1);
}

static int make_body(struct tfs_parquet_writer *writer, struct draft *draft,
                     struct tfs_error *error)
{
    struct tfs_parquet_header *header = &draft->header;
    bool coded = header->encoding == TFS_PARQUET_RLE_DICTIONARY;
    size_t count = draft->values.count;
    size_t bound = tfs_hybrid_bound(header->count, 1) +
                   (coded ? 1 + tfs_hybrid_bound(count, code_width(writer))
                          : tfs_parquet_values_bound(header->encoding, count, draft->plain_bytes));
    if (bound > TFS_PARQUET_MAX_PAGE_BYTES)
        return tfs_fail(error, EFBIG, "a page of %zu bytes passes the limit of %zu", bound,
                        TFS_PARQUET_MAX_PAGE_BYTES);
    char *body = reserve_body(&writer->pages, bound);
    if (body == NULL)
        return tfs_no_memory(error);
    char *end = put_levels(body, draft);
    header->level_bytes = (uint32_t)(end - body);
    if (coded) {
        *end++ = (char)code_width(writer);
        end = tfs_hybrid_encode(end, draft->codes, count, code_width(writer));
    } else {
        end = tfs_parquet_values_encode(end, header->encoding, &draft->values);
    }
    header->expanded_bytes = header->stored_bytes = (uint32_t)(end - body);
    return 0;
}

/* Compresses the values of the body that waits in `out`, if that pays or is `required`. */
static int compress_body(struct tfs_parquet_writer *writer, struct tfs_buffer *out,
                         struct tfs_parquet_header *header, bool required, struct tfs_error *error)
{
    size_t size = header->expanded_bytes - header->level_bytes;
    if (!required && (writer->codec == TFS_COMPRESSION_NONE || size < MIN_COMPRESSED_BYTES))
        return 0;
    char *body = reserve_body(out, header->expanded_bytes + tfs_codec_bound(writer->codec, size));
    if (body == NULL)
        return tfs_no_memory(error);
    char *values = body + header->level_bytes;
    size_t packed;
    TFS_TRY(tfs_codec_compress(writer->codec, (struct tfs_slice){values, size}, values + size,
                               &packed, error));
    if (!required && packed > size - size / SAVING_RATIO) {
        writer->last_skip = TFS_MIN(writer->last_skip * 4 + 3, (uint32_t)MAX_SKIPPED_PAGES);
        writer->pages_to_skip = writer->last_skip;
        return 0;
    }
    memmove(values, values + size, packed);
    header->stored_bytes = header->level_bytes + (uint32_t)packed;
    header->is_compressed = true;
    writer->last_skip = 0;
    writer->chunk.compression = writer->codec;
    return 0;
}

/* Appends the header, and closes the gap between it and the waiting body. Returns the page. */
static struct tfs_slice commit_page(struct tfs_parquet_writer *writer, struct tfs_buffer *out,
                                    struct tfs_parquet_header *header)
{
    size_t start = out->size;
    const char *body = out->data + start + TFS_PARQUET_MAX_HEADER_BYTES;
    header->crc = tfs_crc32(0, body, header->stored_bytes);
    tfs_parquet_header_encode(out, header);
    writer->chunk.expanded_bytes += out->size - start + header->expanded_bytes;
    memmove(out->data + out->size, body, header->stored_bytes);
    out->size += header->stored_bytes;
    return (struct tfs_slice){out->data + start, out->size - start};
}

/* Byte arrays are dear to compare, and their codes show which ones need not be. */
static void drop_repeats(struct draft *draft, size_t dictionary_count)
{
    bool seen[TFS_DICTIONARY_MAX_VALUES];
    memset(seen, 0, dictionary_count);
    size_t kept = 0;
    for (size_t i = 0; i < draft->values.count && kept < dictionary_count; i++) {
        draft->scratch.bytes[kept] = draft->values.bytes[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): find_codes set it */
        kept += !seen[draft->codes[i]];
        seen[draft->codes[i]] = true;
    }
    draft->values.bytes = draft->scratch.bytes;
    draft->values.count = kept;
}

static int add_statistics(struct tfs_parquet_writer *writer, struct draft *draft,
                          struct tfs_parquet_bounds *bounds, struct tfs_error *error)
{
    if (draft->header.encoding == TFS_PARQUET_RLE_DICTIONARY &&
        draft->values.type == TFS_PARQUET_BYTE_ARRAY)
        drop_repeats(draft, writer->dictionary.count);
    TFS_TRY(tfs_parquet_bounds_find(writer->type, &draft->values, &writer->arena, bounds, error));
    if (writer->chunk.nulls == writer->chunk.rows)
        writer->bounds = *bounds;
    else if (draft->values.count > 0)
        tfs_parquet_bounds_merge(tfs_type_storage(writer->type), &writer->bounds, bounds);
    writer->chunk.rows += draft->header.count;
    writer->chunk.nulls += draft->header.nulls;
    return 0;
}

int tfs_parquet_writer_add_page(struct tfs_parquet_writer *writer, const struct tfs_vector *vector,
                                size_t start, size_t count, struct tfs_parquet_page_summary *page,
                                struct tfs_error *error)
{
    assert(count > 0 && count <= TFS_PARQUET_PAGE_ROWS);
    struct draft draft;
    begin_draft(&draft, writer->type, vector, start, count);
    TFS_TRY(choose_encoding(writer, &draft, error));
    TFS_TRY(make_body(writer, &draft, error));
    if (writer->pages_to_skip > 0)
        writer->pages_to_skip--;
    else
        TFS_TRY(compress_body(writer, &writer->pages, &draft.header, false, error));
    struct tfs_slice stored = commit_page(writer, &writer->pages, &draft.header);
    page->nulls = draft.header.nulls;
    page->stored_bytes = (uint32_t)stored.size;
    page->crc = tfs_crc32(0, stored.data, stored.size);
    tfs_buffer_trim(&writer->pages); /* of the room that compression has used */
    return add_statistics(writer, &draft, &page->bounds, error);
}

static int put_dictionary_page(struct tfs_parquet_writer *writer, struct tfs_buffer *out,
                               struct tfs_error *error)
{
    const struct tfs_buffer *plain = &writer->dictionary.plain;
    struct tfs_parquet_header header = {
        .is_dictionary = true,
        .expanded_bytes = (uint32_t)plain->size,
        .stored_bytes = (uint32_t)plain->size,
        .count = (uint32_t)writer->dictionary.count,
        .encoding = TFS_PARQUET_PLAIN,
    };
    char *body = reserve_body(out, plain->size);
    if (body == NULL)
        return tfs_no_memory(error);
    memcpy(body, plain->data, plain->size);
    /* Unlike a data page, it cannot opt out of the chunk's codec. */
    bool required = writer->chunk.compression != TFS_COMPRESSION_NONE;
    TFS_TRY(compress_body(writer, out, &header, required, error));
    struct tfs_slice stored = commit_page(writer, out, &header);
    writer->chunk.dictionary_bytes = (uint32_t)stored.size;
    writer->chunk.dictionary_crc = tfs_crc32(0, stored.data, stored.size);
    return 0;
}

/* Appends the pages. Long ones lend their own buffer, as a new one would fault in as much again. */
static void move_pages(struct tfs_buffer *pages, struct tfs_buffer *out)
{
    if (pages->size < TFS_MAX(out->size, LONG_CHUNK_BYTES) || out->size == 0 || out->failed ||
        tfs_buffer_reserve(pages, out->size) == NULL) {
        tfs_buffer_put(out, pages->data, pages->size);
        tfs_buffer_destroy(pages);
        return;
    }
    memmove(pages->data + out->size, pages->data, pages->size);
    memcpy(pages->data, out->data, out->size);
    pages->size += out->size;
    tfs_buffer_destroy(out);
    *out = *pages;
    *pages = (struct tfs_buffer){0};
}

int tfs_parquet_writer_finish(struct tfs_parquet_writer *writer, struct tfs_buffer *out,
                              struct tfs_parquet_chunk *chunk, struct tfs_error *error)
{
    if (writer->dictionary.count > 0)
        TFS_TRY(put_dictionary_page(writer, out, error));
    *chunk = writer->chunk;
    chunk->stored_bytes = chunk->dictionary_bytes + writer->pages.size;
    chunk->crc = tfs_crc32(chunk->dictionary_crc, writer->pages.data, writer->pages.size);
    tfs_parquet_chunk_set_bounds(chunk, writer->type, writer->bounds);
    tfs_dictionary_destroy(&writer->dictionary);
    move_pages(&writer->pages, out);
    return tfs_buffer_check(out, error);
}
