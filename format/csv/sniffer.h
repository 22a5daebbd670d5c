/* Finds a file's first line that is not blank, before its delimiter is known, and counts the
 * delimiters that it could have. */
#pragma once

#include "base/slice.h"

#define TFS_CSV_DELIMITERS ",;\t|"

/* All zero is at the start. */
struct tfs_csv_sniffer {
    size_t start; /* of the line */
    size_t end;   /* of what has been seen of it */
    bool has_text;
    bool in_field;
    bool in_quotes;
    bool after_quote;
    size_t counts[sizeof TFS_CSV_DELIMITERS - 1]; /* outside quotes */
    size_t spaced_commas;                         /* of those, the commas before a space */
};

/* `head` is the text so far. True once the line has ended. */
bool tfs_csv_sniff(struct tfs_csv_sniffer *sniffer, struct tfs_slice head);

/* The likeliest, by the counts alone; a comma if there is none. */
char tfs_csv_likeliest_delimiter(const struct tfs_csv_sniffer *sniffer);

/* The delimiter that a line such as Excel's "sep=;" states, or 0. */
char tfs_csv_stated_delimiter(struct tfs_slice line);

/* Why a file that begins with these bytes is not text in UTF-8; NULL if they do not tell. With
 * `decoded`, any encoding will do. */
const char *tfs_why_not_text(struct tfs_slice opening, bool decoded);
enum {
    TFS_OPENING_BYTES = 10 /* as many as can matter */
};
