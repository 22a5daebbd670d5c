/* Values as text. */
#pragma once

#include "column/batch.h"

/* Reads one value. Text points at its input, and binary into `arena`. EINVAL, quoting the text and
 * naming the type, unless the type holds the value exactly; EFBIG past TFS_MAX_VALUE_BYTES. */
int tfs_value_parse(struct tfs_type type, struct tfs_slice text, struct tfs_arena *arena,
                    union tfs_value *out, struct tfs_error *error);

/* Appends the value as every text format prints it, before that format's quoting. */
void tfs_value_format(struct tfs_buffer *out, struct tfs_type type, union tfs_value value);

/* The bytes that `count` rows from `start` take as CSV fields, with quotes and no separators. */
uint64_t tfs_vector_csv_bytes(const struct tfs_vector *vector, size_t start, size_t count);
