/* Decides from the first record of a batch what the fields of its records mean. */
#pragma once

#include "format/csv/reader.h"

/* Set `layout.dialect`, `layout.schema` and `layout.operation`, and zero the rest. */
struct tfs_loader_header {
    struct tfs_csv_layout layout; /* has no fields until it is decided */
    struct tfs_error refusal;     /* of the last header, if it was bad */
    struct tfs_arena arena;
};

void tfs_loader_header_destroy(struct tfs_loader_header *header);

/* Decides the layout from a piece of one record, unless that is blank. The piece can then be read
 * like any other, since the reader skips the header. After a bad header, only a good one will do:
 * the lines that were meant for it must not be matched by position. */
int tfs_loader_header_read(struct tfs_loader_header *header, const struct tfs_csv_piece *piece,
                           bool replace, struct tfs_error *error);

/* Gives a header that is not yet decided the header line of another, if that has one. */
int tfs_loader_header_copy(struct tfs_loader_header *header, const struct tfs_loader_header *from,
                           struct tfs_error *error);

/* A header holds for later batches too; matching by position is decided anew for each. */
void tfs_loader_header_end_batch(struct tfs_loader_header *header);

static inline bool tfs_loader_header_decided(const struct tfs_loader_header *header)
{
    return header->layout.field_count > 0;
}

/* EINVAL, for a replace that has no header. */
int tfs_loader_header_missing(uint64_t line, struct tfs_error *error);
