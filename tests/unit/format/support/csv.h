/* Reads whole CSV texts, as a loader would. */
#pragma once

#include "format/csv/reader.h"

/* Columns a, b, c and so on, of which a is the key. */
const struct tfs_schema *csv_schema(const struct tfs_type *types, size_t count);

/* Inserts, with a field for each column in order. There are up to 26. */
struct tfs_csv_layout csv_layout(const struct tfs_schema *schema);

/* Appends "LINE:OPERATION[value][value]NULL-\n" for each row, where - is absent, and an insert
 * shows no operation. */
void csv_describe(const struct tfs_batch *batch, struct tfs_buffer *out);

/* Describes the rows up to the first refusal, and leaves a NUL after them. `seed` decides where
 * writes and pieces are cut; with 0 there is one of each. */
int csv_read_all(const struct tfs_csv_layout *layout, struct tfs_slice text, uint64_t seed,
                 struct tfs_buffer *out, struct tfs_error *error);
