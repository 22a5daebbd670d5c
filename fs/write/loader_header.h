/* Decides from the first record of a batch what the fields of its records mean. */
#pragma once

#include "format/csv/reader.h"
#include "format/csv/sniffer.h"
#include "fs/view/with.h"

struct tfs_loader_header {
    struct tfs_csv_layout layout; /* has no fields until it is decided */
    const struct tfs_with *with;
    bool delimiter_given;
    bool certain;             /* the first record is a header, whatever it holds */
    struct tfs_error refusal; /* of the last header, if it was bad */
    struct tfs_arena arena;
};

/* `schema` may be NULL, but must be in the layout before a record is read. */
void tfs_loader_header_init(struct tfs_loader_header *header, const struct tfs_schema *schema,
                            enum tfs_operation operation, enum tfs_syntax syntax,
                            const struct tfs_with *with);
void tfs_loader_header_destroy(struct tfs_loader_header *header);

/* Takes the delimiter that with/ gives; or else the `stated` one, if not 0; or else the one with
 * which the first line names most columns; or, with no schema, the likeliest. */
void tfs_loader_header_choose_delimiter(struct tfs_loader_header *header, char stated,
                                        const struct tfs_csv_sniffer *sniffer,
                                        struct tfs_slice line);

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
int tfs_loader_header_missing(const struct tfs_loader_header *header, uint64_t line,
                              struct tfs_error *error);
