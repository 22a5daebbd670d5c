/* The start of a long record waits in a scratch file until its end arrives. A writer may stall in
 * the middle of one for ever, and so holds neither its memory nor a turn meanwhile. */
#pragma once

#include "base/file.h"
#include "base/runtime.h"
#include "format/csv/cutter.h"

/* Zero it. For one thread at a time. */
struct tfs_long_record {
    struct tfs_file *file; /* NULL unless there is one */
    size_t bytes;
    uint32_t crc;
};

/* Whether the cutter holds too much of its unfinished record. */
bool tfs_long_record_is_due(const struct tfs_csv_cutter *cutter);

/* Takes that from a cutter that has no whole record. */
int tfs_long_record_set_aside(struct tfs_long_record *record, struct tfs_runtime *runtime,
                              struct tfs_csv_cutter *cutter, struct tfs_error *error);

/* Puts it back in front of the next piece that is cut, and forgets it. */
int tfs_long_record_restore(struct tfs_long_record *record, struct tfs_csv_piece *piece,
                            struct tfs_error *error);

void tfs_long_record_destroy(struct tfs_long_record *record);
