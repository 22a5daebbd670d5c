/* Reads a rowset's base data, a page at a time. For one thread at a time. */
#pragma once

#include "engine/cfile/cfile.h"
#include "engine/rowset/index.h"

/* All zero is a closed one. */
struct tfs_base_reader {
    struct tfs_batch *batch;  /* the last page read; the caller may change it */
    struct tfs_cfile *cfiles; /* one for each column, closed if the rowset lacks it */
    /* Private. */
    struct tfs_index *index;
    const struct tfs_column *columns;
    size_t column_count;
};

/* The index and columns must outlive it. Close it even if this fails. */
int tfs_base_reader_open(struct tfs_index *index, const struct tfs_column *columns,
                         size_t column_count, bool with_keys, struct tfs_base_reader *reader,
                         struct tfs_error *error);
void tfs_base_reader_close(struct tfs_base_reader *reader);

/* Fills `batch`. Its keys, if it has them, last until the index is next used. */
int tfs_base_reader_page(struct tfs_base_reader *reader, size_t page, struct tfs_error *error);
/* The same, but for the keys. */
int tfs_base_reader_values(struct tfs_base_reader *reader, size_t page, struct tfs_error *error);

/* Opens one column's CFile, and checks that its pages are the index's. It stays closed if the
 * rowset lacks the column. */
int tfs_base_open_column(const struct tfs_index *index, const struct tfs_column *column,
                         struct tfs_cfile *cfile, struct tfs_error *error);

/* False if such a file, which is open, was written with another of the column's types. Its values
 * are then converted as they are read, and its statistics and widths say nothing. */
static inline bool tfs_base_has_type(const struct tfs_cfile *cfile, const struct tfs_column *column)
{
    return column->typing_count == 0 || tfs_type_equal(cfile->index->chunks[0].type, column->type);
}

/* EIO unless the page of such a file has as many rows as the index says. */
int tfs_base_check_page(const struct tfs_index *index, const struct tfs_cfile *cfile, size_t page,
                        struct tfs_error *error);

/* Decodes `count` of a page's rows, which are ascending, from a file that tfs_base_open_column
 * gave. `rows` may be NULL for all of them. */
int tfs_base_pick(const struct tfs_index *index, const struct tfs_column *column,
                  struct tfs_cfile *cfile, size_t page, const uint32_t *rows, size_t count,
                  struct tfs_vector *out, struct tfs_arena *arena, struct tfs_error *error);
