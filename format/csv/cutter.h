/* Cuts a stream into pieces of whole records, which can then be read apart from each other. It
 * looks at each byte as it arrives, so a record that takes many writes is not scanned again for
 * each. */
#pragma once

#include "base/buffer.h"
#include "format/csv/tokenizer.h"

#define TFS_MAX_RECORD_BYTES (64 * TFS_MIB)
/* For a record that is mostly escapes, as binary values are when they are read. It holds the
 * longest value with its keys, at the five characters a byte of JSON. */
#define TFS_MAX_ESCAPED_RECORD_BYTES (81 * TFS_MIB)

/* All zero is empty. Its owner destroys `text`. */
struct tfs_csv_piece {
    struct tfs_buffer text; /* ends with a line end */
    size_t records;         /* blank ones too */
    uint64_t first_line;
};

/* A piece is full with the record that reaches either. */
struct tfs_csv_piece_limits {
    size_t bytes;
    size_t records;
};

/* For one thread at a time. Callers may read `piece.records` and `unfinished_line`. */
struct tfs_csv_cutter {
    struct tfs_csv_piece piece; /* its text goes on with the unfinished record */
    uint64_t taken_bytes;
    bool passes_nul;          /* leaves a NUL for the reader to refuse; its owner may set it */
    size_t max_record_bytes;  /* for the unfinished record */
    size_t whole_bytes;       /* where the unfinished record starts */
    uint64_t unfinished_line; /* and on which line */
    size_t forgotten_bytes, forgotten_backslashes; /* of that record */
    struct tfs_csv_tokenizer tokenizer;
    struct tfs_csv_tokens tokens;
};

/* At the start of a stream, whose byte order mark it will drop. */
void tfs_csv_cutter_init(struct tfs_csv_cutter *cutter, struct tfs_csv_dialect dialect,
                         uint64_t first_line);
void tfs_csv_cutter_destroy(struct tfs_csv_cutter *cutter);

bool tfs_csv_cutter_is_full(const struct tfs_csv_cutter *cutter,
                            struct tfs_csv_piece_limits limits);

/* Takes from the front of `bytes` until there are none, or the piece is full. It refuses, naming
 * the line, a NUL with EINVAL and a record past its limit with EFBIG. After a refusal,
 * all that can be done is to cut the records that came before it. */
int tfs_csv_cutter_take(struct tfs_csv_cutter *cutter, struct tfs_slice *bytes,
                        struct tfs_csv_piece_limits limits, struct tfs_error *error);

/* Drops the first bytes of a piece that has no whole record, which must not be all of them. They
 * still count towards the limit, and the caller puts them back once the piece is cut. */
void tfs_csv_cutter_forget(struct tfs_csv_cutter *cutter, size_t size);

/* Ends the stream, and with it a last record that has no line end. EINVAL if a quote is open. */
int tfs_csv_cutter_finish(struct tfs_csv_cutter *cutter, struct tfs_error *error);

/* Moves the whole records to `piece`, and takes its old memory in exchange. */
int tfs_csv_cutter_cut(struct tfs_csv_cutter *cutter, struct tfs_csv_piece *piece,
                       struct tfs_error *error);
