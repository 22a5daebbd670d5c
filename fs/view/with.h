/* The argument of the step with/OPTION,…: how the text of a file is spelled, and what a write does
 * with lines that it cannot take. */
#pragma once

#include "column/text.h"

enum {
    TFS_WITH_TEXT_BYTES = 48
};

/* Plain data. All zero is no option. */
struct tfs_with {
    int64_t every_us;    /* if not 0, the complete lines of each such interval are a batch */
    uint32_t skip_lines; /* at the start of the input */
    enum tfs_date_order dates;
    char delimiter; /* of CSV; 0 if not given */
    bool decimal_comma;
    bool decimal_point;
    bool no_header;
    bool header_yes; /* the first line of a new table is its header, whatever it looks like */
    bool rowid;
    bool ignore;   /* skip duplicate and missing keys */
    bool skip_bad; /* skip bad lines */
    bool spreadsheet;
    char null_text[TFS_WITH_TEXT_BYTES]; /* also stands for NULL, unless it is empty */
    char encoding[TFS_WITH_TEXT_BYTES];  /* a name that iconv knows; empty for UTF-8 */
};

/* Adds the options of one step to `with`. EINVAL, naming the option and what it takes. */
int tfs_with_parse(struct tfs_with *with, const char *argument, struct tfs_error *error);

/* Undoes %XX in a part of a step. `out` has room for the text and a NUL, which ends the result.
 * False if a % is not followed by two hexadecimal digits. */
bool tfs_percent_decode(struct tfs_slice text, char *out, size_t *size);
