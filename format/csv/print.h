/* Prints a run of rows column by column, so that each type has a tight loop. Every row has a place
 * of its own in a scratch buffer, and `ends` holds where its text has reached. */
#pragma once

#include "column/batch.h"

/* A row needs room for each of its fields and their commas: this much whatever the values, */
size_t tfs_csv_fixed_room(struct tfs_type type);
/* and what this adds to `room` for each of `count` rows from `start`. */
void tfs_csv_add_room(const struct tfs_vector *vector, size_t start, size_t count, size_t *room);

/* Puts each row's field and a comma at its end, and moves that on. It may scribble on the
 * TFS_PRINT_SPILL_BYTES past a row's room. */
void tfs_csv_print_column(const struct tfs_vector *vector, size_t start, size_t count, char **ends);

/* Writes the text in quotes, with its own quotes doubled, and returns the end. */
char *tfs_csv_print_quoted(char *out, struct tfs_slice text) __attribute__((nonnull));
