/* Batches as CSV, TSV or JSON Lines, with LF line ends. */
#pragma once

#include "format/print/style.h"

/* Plain CSV. */
extern const struct tfs_style tfs_rfc_4180;

/* For one thread at a time. */
struct tfs_printer;

/* `names` are copied; what the style points at must outlive the printer. There is a name for each
 * vector of the batches that will be written, and with `with_operations` an `_op` column stands
 * before those. EINVAL if the style's encoding cannot spell the header. */
int tfs_printer_create(const struct tfs_style *style, const char *const *names, size_t count,
                       bool with_operations, struct tfs_printer **out, struct tfs_error *error);
void tfs_printer_destroy(struct tfs_printer *printer);

/* Appends all that comes before the first row, which may be nothing. */
void tfs_print_header(const struct tfs_printer *printer, struct tfs_buffer *out);

/* Appends `count` rows from `start`. A row that would pass for a header is quoted or escaped.
 * EINVAL if the style's encoding lacks a character. */
int tfs_print_rows(struct tfs_printer *printer, const struct tfs_batch *batch, size_t start,
                   size_t count, struct tfs_buffer *out, struct tfs_error *error);

/* Exactly the bytes that tfs_print_rows would append. It formats nothing, and cannot fail, unless
 * the style respells values or has an encoding, or a row is so disguised. */
int tfs_measure_rows(struct tfs_printer *printer, const struct tfs_batch *batch, size_t start,
                     size_t count, uint64_t *bytes, struct tfs_error *error);
