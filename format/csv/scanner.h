/* Walks through the records of a piece, in blocks that stay in cache. */
#pragma once

#include "format/csv/cutter.h"

enum {
    TFS_CSV_MAX_FIELDS = 8 * TFS_MAX_COLUMNS /* in a record */
};

#define TFS_ENCODING_HINT \
    "name its encoding, as in with/encoding.windows-1252 or with/encoding.utf-16"

/* Its owner destroys `tokens`. */
struct tfs_csv_scanner {
    const struct tfs_csv_piece *piece;
    struct tfs_csv_tokenizer tokenizer;
    struct tfs_csv_tokens tokens;
    size_t at;     /* where the next record starts */
    uint64_t line; /* and on which line */
    size_t valid;  /* the tokenized text is UTF-8 up to here */
};

struct tfs_csv_row {
    uint32_t start;       /* an offset in the text */
    uint32_t first_field; /* an index in the block's field ends */
};

/* A record, as it is written. */
struct tfs_csv_span {
    struct tfs_slice text;
    struct tfs_csv_row row;
    size_t field_count;
    uint64_t line;
};

struct tfs_csv_scanner tfs_csv_scanner(struct tfs_csv_dialect dialect,
                                       const struct tfs_csv_piece *piece);

static inline bool tfs_csv_scanner_done(const struct tfs_csv_scanner *scanner)
{
    return scanner->at >= scanner->piece->text.size;
}

/* Tokenizes one record or more; `tokens.records.count` says how many. */
int tfs_csv_scan_block(struct tfs_csv_scanner *scanner, struct tfs_error *error);

/* Call it for each of the block's records in turn. */
static inline struct tfs_csv_span tfs_csv_next_span(struct tfs_csv_scanner *scanner, size_t index)
{
    const struct tfs_buffer *text = &scanner->piece->text;
    const struct tfs_csv_record_end *end = &scanner->tokens.records.items[index];
    uint32_t first_field = index == 0 ? 0 : end[-1].fields;
    struct tfs_csv_span span = {{text->data + scanner->at, end->offset - scanner->at},
                                {(uint32_t)scanner->at, first_field},
                                end->fields - first_field,
                                scanner->line};
    scanner->at = end->offset + 1;
    scanner->at += text->data[end->offset] == '\r' && scanner->at < text->size &&
                   text->data[scanner->at] == '\n';
    scanner->line = scanner->piece->first_line + end->lines;
    return span;
}

static inline struct tfs_slice tfs_csv_span_field(const struct tfs_csv_scanner *scanner,
                                                  const struct tfs_csv_span *span, size_t field)
{
    const uint32_t *end = scanner->tokens.fields.items + span->row.first_field + field;
    uint32_t start = field == 0 ? span->row.start : end[-1] + 1;
    return (struct tfs_slice){scanner->piece->text.data + start, *end - start};
}

static inline bool tfs_csv_span_is_text(const struct tfs_csv_scanner *scanner,
                                        const struct tfs_csv_span *span)
{
    return span->row.start + span->text.size <= scanner->valid;
}

/* Records the refusal of the last span, which is not text, with no place, and returns the field at
 * fault. The scanner can go on. */
size_t tfs_csv_refuse_encoding(struct tfs_csv_scanner *scanner, const struct tfs_csv_span *span,
                               struct tfs_error *error);

/* EINVAL, for a record past TFS_CSV_MAX_FIELDS. */
int tfs_csv_refuse_field_count(uint64_t line, struct tfs_error *error);

/* A record on its own. */
struct tfs_csv_record {
    struct tfs_slice line;    /* as it was written, with no line end */
    struct tfs_slice *fields; /* with their quotes undone */
    size_t field_count;       /* 0 for a record with only delimiters */
};

/* Splits a piece of one record, which may be a header. The result lies in `arena`. */
int tfs_csv_split(struct tfs_csv_dialect dialect, const struct tfs_csv_piece *piece,
                  struct tfs_arena *arena, struct tfs_csv_record *out, struct tfs_error *error);
