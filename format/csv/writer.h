/* Batches as CSV: LF line ends, and quotes only where they are needed. */
#pragma once

#include "column/batch.h"

/* For one thread at a time. */
struct tfs_csv_writer;

/* `names` are copied. There is one for each vector of the batches that will be written, and with
 * `with_operations` an `_op` column stands before those. */
int tfs_csv_writer_create(const char *const *names, size_t count, bool with_operations,
                          struct tfs_csv_writer **out, struct tfs_error *error);
void tfs_csv_writer_destroy(struct tfs_csv_writer *writer);

void tfs_csv_write_header(const struct tfs_csv_writer *writer, struct tfs_buffer *out);

/* Appends `count` rows from `start`. A row that would equal the header line is quoted. */
int tfs_csv_write(struct tfs_csv_writer *writer, const struct tfs_batch *batch, size_t start,
                  size_t count, struct tfs_buffer *out, struct tfs_error *error);

/* Exactly the bytes that tfs_csv_write would append, found without formatting. */
uint64_t tfs_csv_measure(const struct tfs_csv_writer *writer, const struct tfs_batch *batch,
                         size_t start, size_t count);

/* Appends one text field, quoted if it must be. */
void tfs_csv_write_field(struct tfs_buffer *out, struct tfs_slice text);
