/* Tells the rows of a piece from its other records.
 *
 * These are passed over: records with only delimiters, unless TSV means empty texts by them; those
 * with only spaces, if there should be several fields; and exact repeats of the header, with or
 * without a byte order mark. Any other header is refused. */
#pragma once

#include "format/csv/fields.h"
#include "format/input/layout.h"
#include "format/input/skips.h"

enum {
    TFS_CSV_TOP_LINES = 32 /* how far down a header is looked for, below what seemed a row */
};

struct tfs_csv_picker {
    const struct tfs_csv_layout *layout;
    struct tfs_skips *skips;
    bool only_text; /* so no value would object to a header */
    struct tfs_csv_scanner scanner;
    TFS_LIST(struct tfs_csv_row) rows; /* of the last block */
    TFS_LIST(uint64_t) lines;          /* of each; `count` is not kept */
};

/* With `skips`, bad lines go there, but for a header, which changes what later lines mean. */
struct tfs_csv_picker tfs_csv_picker(const struct tfs_csv_layout *layout,
                                     const struct tfs_csv_piece *piece, struct tfs_skips *skips);
void tfs_csv_picker_destroy(struct tfs_csv_picker *picker);

/* Lists the rows of the next block, up to the first record that is refused. */
int tfs_csv_pick(struct tfs_csv_picker *picker, struct tfs_error *error);

/* Those rows, from `first`. */
struct tfs_csv_block tfs_csv_picked(const struct tfs_csv_picker *picker, size_t first,
                                    struct tfs_batch *batch);

/* Takes the recorded refusal of a field of one of them. Returns 0 if the row is to be skipped. */
int tfs_csv_reject(struct tfs_csv_picker *picker, size_t row, size_t field,
                   struct tfs_error *error);

/* True if its first value is a word such as "Total". */
bool tfs_csv_is_totals(const struct tfs_csv_picker *picker, size_t row);
