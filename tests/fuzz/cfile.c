/* A CFile: its index, and every page and value. Picking some rows of a page has its own decoders,
 * which must agree with those of the whole page. */
#include "engine/cfile/index.h"
#include "engine/tablet/dump.h"
#include "format/parquet/reader.h"
#include "support/fuzz.h"

enum {
    PICKS = 3
};

static int read_memory(void *file, uint64_t offset, void *data, size_t size,
                       struct tfs_error *error)
{
    (void)error;
    memcpy(data, (const char *)file + offset, size);
    return 0;
}

static struct tfs_vector make_vector(struct tfs_arena *arena, struct tfs_type type, size_t rows)
{
    return (struct tfs_vector){.type = type,
                               .states = TFS_ARENA_NEW(arena, uint8_t, rows),
                               .values = TFS_ARENA_NEW(arena, union tfs_value, rows)};
}

static void compare_picks(const struct tfs_parquet_page *page, uint32_t rows,
                          const struct tfs_parquet_dictionary *dictionary)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    uint32_t picks[PICKS] = {rows / 4, rows / 2, rows - 1};
    size_t count = rows > PICKS ? PICKS : 1;
    struct tfs_vector all = make_vector(&arena, page->type, rows);
    struct tfs_vector some = make_vector(&arena, page->type, count);
    int picked = tfs_parquet_page_pick(page, rows, dictionary, picks, count, &some, &arena, &error);
    if (tfs_parquet_page_decode(page, rows, dictionary, &all, &arena, &error) == 0) {
        MUST(picked);
        for (size_t i = 0; i < count; i++)
            EXPECT(tfs_datum_identical(tfs_type_storage(page->type), tfs_vector_get(&some, i),
                                       tfs_vector_get(&all, picks[i])));
    }
    tfs_arena_destroy(&arena);
}

static int pick_from_chunk(const char *file, const struct tfs_cfile_chunk *chunk,
                           struct tfs_arena *arena, struct tfs_error *error)
{
    struct tfs_parquet_page page;
    struct tfs_parquet_dictionary dictionary;
    struct tfs_slice stored = {file + chunk->offset, chunk->parquet.dictionary_bytes};
    bool has_dictionary = stored.size > 0;
    if (has_dictionary) {
        TFS_TRY(tfs_parquet_page_open(chunk->type, &chunk->parquet, stored, 0, &page, error));
        TFS_TRY(tfs_parquet_dictionary_decode(&page, arena, &dictionary, error));
    }
    stored = (struct tfs_slice){file + chunk->pages->offset, chunk->pages->stored_bytes};
    TFS_TRY(tfs_parquet_page_open(chunk->type, &chunk->parquet, stored, 0, &page, error));
    compare_picks(&page, chunk->pages->rows, has_dictionary ? &dictionary : NULL);
    return 0;
}

void fuzz(struct tfs_cursor *input)
{
    struct tfs_error error;
    struct tfs_buffer file = fuzz_rest(input), text = {0};
    tfs_part_dump(tfs_buffer_slice(&file), &text, &error);

    struct tfs_arena arena = {0};
    struct tfs_cfile_index index;
    struct tfs_cfile_bytes bytes = {file.size, read_memory, file.data};
    if (tfs_cfile_index_load(&bytes, &arena, &index, &error) == 0)
        pick_from_chunk(file.data, &index.chunks[0], &arena, &error);
    tfs_arena_destroy(&arena);
    tfs_buffer_destroy(&text);
    tfs_buffer_destroy(&file);
}
