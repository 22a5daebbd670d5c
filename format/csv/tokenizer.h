/* Finds where fields and records end, in text that may arrive cut anywhere.
 *
 * A record ends at LF, CRLF or CR. In CSV, a quote opens a field only if nothing but spaces stands
 * before it in that field, and is data anywhere else. In an open field, delimiters and line ends
 * are data, two quotes stand for one, and one alone closes it. The tokenizer refuses nothing: what
 * follows a closing quote is for the field's reader to judge. */
#pragma once

#include "base/list.h"
#include "format/csv/dialect.h"

enum tfs_csv_place {
    TFS_CSV_FIELD_START,
    TFS_CSV_UNQUOTED,
    TFS_CSV_QUOTED,
    TFS_CSV_AFTER_QUOTE /* which closed the field, unless another follows */
};

struct tfs_csv_tokenizer {
    struct tfs_csv_dialect dialect;
    bool use_avx2;
    enum tfs_csv_place place;
    bool after_cr;
    bool unusual;   /* set on passing a NUL or a byte outside ASCII; its owner may clear it */
    uint32_t lines; /* line ends passed, in quotes too; it wraps, so use only differences */
};

struct tfs_csv_record_end {
    uint32_t offset; /* of the line end, or of the CR in a CRLF */
    uint32_t fields; /* field ends so far, with this one; meaningless unless they are wanted */
    uint32_t lines;  /* the tokenizer's, after this line end */
};

/* All zero is empty, and wants only records. */
struct tfs_csv_tokens {
    bool with_fields;
    TFS_LIST(uint32_t) fields; /* the offset of the delimiter or line end after each */
    TFS_LIST(struct tfs_csv_record_end) records;
};

/* At the start of a record. */
struct tfs_csv_tokenizer tfs_csv_tokenizer(struct tfs_csv_dialect dialect);

/* Goes back to just after a record that it has passed in `text`. */
void tfs_csv_rewind(struct tfs_csv_tokenizer *tokenizer, const char *text,
                    struct tfs_csv_record_end record);

/* Adds the tokens of text[from] to text[to - 1], which follow the last bytes that it was given. It
 * makes room for a token at every byte, so give it some KiB at a time. */
int tfs_csv_tokenize(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t from, size_t to,
                     struct tfs_csv_tokens *tokens, struct tfs_error *error);

void tfs_csv_tokens_destroy(struct tfs_csv_tokens *tokens);
