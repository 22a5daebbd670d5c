/* What is known of how a file's text was written. */
#pragma once

#include "column/text.h"
#include "format/syntax.h"

/* The field that says what a line does. */
#define TFS_CSV_OPERATION_NAME "_op"

/* One tokenizer serves all three syntaxes: only CSV has quotes, and JSON Lines has one field. */
struct tfs_csv_dialect {
    char delimiter; /* ASCII, and not NUL, a space, a quote or a line end */
    bool spaced;    /* a space after a delimiter belongs to the delimiter */
    enum tfs_syntax syntax;
    struct tfs_spelling spelling;
    struct tfs_slice null_text; /* also stands for NULL, unless it is empty */
};

#define TFS_CSV_RFC_4180 ((struct tfs_csv_dialect){.delimiter = ','})

/* A control character, which valid JSON never holds. */
#define TFS_JSONL_DELIMITER '\x1f'
