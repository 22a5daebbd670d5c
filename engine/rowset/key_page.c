#include "engine/rowset/key_page.h"

#include "column/key.h"
#include "column/packed.h"

#include <stdlib.h>

struct key_column {
    enum tfs_storage storage;
    struct tfs_packed integers;
    const char *others; /* as in a vector */
};

struct tfs_key_page {
    struct tfs_arena arena;
    size_t rows;
    size_t column_count;
    struct key_column columns[];
};

static void destroy(void *data)
{
    struct tfs_key_page *page = data;
    tfs_arena_destroy(&page->arena);
    free(page);
}

static bool keep_column(struct tfs_key_page *page, const struct tfs_vector *vector,
                        struct key_column *column)
{
    column->storage = tfs_type_storage(vector->type);
    struct tfs_slice kept = {vector->values, page->rows * tfs_storage_bytes(column->storage)};
    struct tfs_buffer packed = {0};
    if (column->storage == TFS_STORE_INTEGER) {
        tfs_packed_encode(&packed, vector->integers, 1, page->rows, 0);
        kept = tfs_buffer_slice(&packed);
    }
    bool done = !packed.failed && tfs_arena_keep(&page->arena, &kept);
    tfs_buffer_destroy(&packed);
    struct tfs_cursor cursor = tfs_cursor_of(kept);
    if (done && column->storage == TFS_STORE_INTEGER)
        column->integers = tfs_packed_open(&cursor, page->rows);
    column->others = kept.data;
    return done;
}

int tfs_key_page_create(struct tfs_batch *values, struct tfs_cache_value *out,
                        struct tfs_error *error)
{
    size_t bytes = sizeof(struct tfs_key_page) + values->vector_count * sizeof(struct key_column);
    struct tfs_key_page *page = malloc(bytes);
    if (page == NULL)
        return tfs_no_memory(error);
    *page = (struct tfs_key_page){values->arena, values->rows, values->vector_count};
    values->arena = (struct tfs_arena){0};
    for (size_t i = 0; i < page->column_count; i++) {
        if (!keep_column(page, &values->vectors[i], &page->columns[i])) {
            destroy(page);
            return tfs_no_memory(error);
        }
    }
    *out = (struct tfs_cache_value){page, bytes + page->arena.bytes, destroy};
    return 0;
}

static inline int compare(const struct key_column *column, size_t row,
                          const union tfs_value *wanted)
{
    if (column->storage == TFS_STORE_INTEGER)
        return TFS_ORDER(tfs_packed_at(&column->integers, row), wanted->integer);
    union tfs_value value = {.wide = 0};
    size_t value_bytes = tfs_storage_bytes(column->storage);
    memcpy(&value, column->others + row * value_bytes, value_bytes);
    return tfs_value_compare(column->storage, value, *wanted);
}

/* The first row from `start` that is not below the value, or with `or_equal` is above it. */
static inline size_t rank(const struct key_column *column, size_t start, size_t end,
                          const union tfs_value *wanted, bool or_equal)
{
    for (size_t count = end - start; count > 0; count /= 2)
        start += (count - count / 2) * (compare(column, start + count / 2, wanted) < or_equal);
    return start;
}

/* Most runs of equal values are short. */
static size_t end_of_run(const struct key_column *column, size_t start, size_t end,
                         const union tfs_value *wanted)
{
    size_t step = 8;
    while (start + step < end && compare(column, start + step, wanted) == 0)
        step *= 8;
    return rank(column, start, TFS_MIN(start + step, end), wanted, true);
}

/* The rows that share the key's first values lie side by side, in the order of the next. */
bool tfs_key_page_find(const struct tfs_key_page *page, struct tfs_slice key,
                       struct tfs_buffer *scratch, uint32_t *row)
{
    struct tfs_cursor cursor = tfs_cursor_of(key);
    size_t start = 0;
    size_t end = page->rows;
    for (size_t i = 0; i < page->column_count; i++) {
        const struct key_column *column = &page->columns[i];
        union tfs_value wanted = tfs_key_take(&cursor, column->storage, scratch);
        start = rank(column, start, end, &wanted, false);
        if (start == end || compare(column, start, &wanted) != 0)
            return false;
        if (i + 1 < page->column_count)
            end = end_of_run(column, start, end, &wanted);
    }
    *row = (uint32_t)start;
    return !cursor.failed && cursor.left == 0;
}
