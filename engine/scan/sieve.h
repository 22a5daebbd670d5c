/* Reads the rows of a rowset that pass a filter, and decodes as little else as it can.
 *
 * Statistics and dictionaries describe base data alone. So they choose among the rows whose
 * filtered columns have not changed, and the other rows are tested after their changes. */
#pragma once

#include "engine/rowset/reader.h"
#include "engine/scan/changes.h"

/* The rows of one page that are read at once. */
struct tfs_page_span {
    size_t page;
    uint32_t page_start, start, end;
};

struct tfs_sieve;

/* `base` reads the read's wide columns. The arguments must outlive the sieve. A reader of `few`
 * rows jumps about, so its pages stay in the cache, and it takes their keys from there. */
int tfs_sieve_create(const struct tfs_read *read, struct tfs_index *index, bool few,
                     struct tfs_base_reader *base, struct tfs_sieve **out, struct tfs_error *error);
/* Accepts NULL. */
void tfs_sieve_destroy(struct tfs_sieve *sieve);

/* Puts the span's matching rows in the reader's batch, of which only the projection's vectors and
 * the keys mean anything. `left_out` is NULL, or not 0 for each row of the page to ignore. */
int tfs_sieve_read(struct tfs_sieve *sieve, struct tfs_changes *changes, struct tfs_page_span span,
                   const uint8_t *left_out, struct tfs_error *error);
