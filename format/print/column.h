/* Prints a run of rows column by column, so that each type has a tight loop. Every row has a place
 * of its own in a scratch buffer, and `ends` holds where its text has reached. */
#pragma once

#include "format/print/style.h"

/* A row needs room for each of its fields and their delimiters: this much whatever the values, */
size_t tfs_print_fixed_room(const struct tfs_style *style);
/* and what this adds to `room` for each of `count` rows from `start`. */
void tfs_print_add_room(const struct tfs_style *style, const struct tfs_vector *vector,
                        size_t start, size_t count, size_t *room);

/* Puts each row's field and a delimiter at its end, and moves that on. It may scribble on the
 * TFS_PRINT_SPILL_BYTES past a row's room. `with_avx2` is from tfs_cpu_has_avx2. */
void tfs_print_column(const struct tfs_style *style, const struct tfs_vector *vector, size_t start,
                      size_t count, char **ends, bool with_avx2);

/* The bytes of those fields, without delimiters, in a style that respells nothing. */
uint64_t tfs_print_column_bytes(const struct tfs_style *style, const struct tfs_vector *vector,
                                size_t start, size_t count);
