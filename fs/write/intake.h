/* From the bytes of an open file to the text of its records. It refuses what is not text, undoes an
 * encoding, drops the lines that are to be skipped, and holds the first line until it has shown the
 * delimiter. */
#pragma once

#include "format/csv/sniffer.h"
#include "format/input/decoder.h"
#include "fs/write/loader_header.h"

/* Set the first three members, and zero the rest. */
struct tfs_intake {
    const struct tfs_with *with;
    struct tfs_loader_header *header; /* which is told the delimiter */
    /* Gets the text. Its first is that of the line `dropped_lines` + 1. */
    int (*take)(struct tfs_intake *intake, struct tfs_slice text, struct tfs_error *error);
    uint64_t dropped_lines;
    bool failed_to_decode; /* so the refusal still needs its line */

    /* Private. These last for the file, */
    struct tfs_decoder *decoder;
    uint64_t lines_to_drop;
    char opening[TFS_OPENING_BYTES];
    size_t opening_bytes;
    /* and these for a batch. */
    bool after_dropped_cr;
    bool holding;
    struct tfs_buffer head;
    struct tfs_csv_sniffer sniffer;
};

/* Makes it as it was before the file's first byte. */
void tfs_intake_reset(struct tfs_intake *intake);

/* Begins a batch, and forgets what is left of the last. */
void tfs_intake_begin(struct tfs_intake *intake);

int tfs_intake_write(struct tfs_intake *intake, struct tfs_slice bytes, struct tfs_error *error);

/* Ends the batch, and hands on all that it holds. */
int tfs_intake_finish(struct tfs_intake *intake, struct tfs_error *error);
