/* Gathers the cells of each row of a wide table on one line, as format/wide/reader.h reads it. */
#pragma once

#include "format/print/printer.h"

/* For one thread at a time. */
struct tfs_wide_printer;

/* Appends the header. CSV and TSV have the field `row`, and one for each of `columns`, which must
 * outlive the printer; other cells are passed over. JSON Lines has every cell, unless `columns` is
 * an empty list and not NULL. After `limit` lines the printer is full, and passes over the rest. */
int tfs_wide_printer_create(const struct tfs_style *style, const struct tfs_slice *columns,
                            size_t count, uint64_t limit, struct tfs_buffer *out,
                            struct tfs_wide_printer **printer, struct tfs_error *error);
/* Accepts NULL. */
void tfs_wide_printer_destroy(struct tfs_wide_printer *printer);

/* The vectors are row, column and value. A row's cells come together, in one batch or several. */
int tfs_wide_print(struct tfs_wide_printer *printer, const struct tfs_batch *cells,
                   struct tfs_buffer *out, struct tfs_error *error);
/* Appends what it has held back. */
int tfs_wide_print_end(struct tfs_wide_printer *printer, struct tfs_buffer *out,
                       struct tfs_error *error);

bool tfs_wide_printer_is_full(const struct tfs_wide_printer *printer);
uint64_t tfs_wide_printer_lines(const struct tfs_wide_printer *printer);
