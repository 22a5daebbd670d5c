/* What the names of the columns put in a file. */
#pragma once

#include "format/print/style.h"

/* All zero is an empty one. */
struct tfs_header {
    size_t count;
    bool of_wide_rows;
    struct tfs_slice *names;
    /* In JSON Lines, what stands before each value. */
    struct tfs_slice *keys;
    struct tfs_slice operation_key;
    /* In the other syntaxes, unless the style has no header: that line, and what stands for a row
     * that would print as it, which a reader would skip. */
    struct tfs_buffer line;
    struct tfs_buffer disguise;
    struct tfs_arena arena;
};

/* Copies the names. False when out of memory; it must be destroyed either way. */
bool tfs_header_init(struct tfs_header *header, const struct tfs_style *style,
                     const char *const *names, size_t count, bool with_operations);
void tfs_header_destroy(struct tfs_header *header);

/* Where all columns are text or binary, a reader refuses as a second header a row that has their
 * names in any order and ASCII letter case. The first says whether they are, and the second, only
 * then, whether this row has; or, among the rows of a wide table, has the field `row`. */
bool tfs_header_may_be_shuffled(const struct tfs_header *header, const struct tfs_batch *batch);
bool tfs_header_is_shuffled(const struct tfs_header *header, const struct tfs_batch *batch,
                            size_t row);
/* Appends the line of such a row, with its line end, so that it is read as a row. */
void tfs_header_put_disguised(struct tfs_buffer *out, const struct tfs_style *style,
                              struct tfs_slice line);

/* True if any of `count` rows from `start` needs a disguise, in a style that respells nothing. */
bool tfs_header_has_likeness(const struct tfs_header *header, const struct tfs_batch *batch,
                             size_t start, size_t count);
