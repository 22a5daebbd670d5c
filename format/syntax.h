/* The ways to write rows as lines of text. */
#pragma once

#include <stddef.h>

enum tfs_syntax {
    TFS_SYNTAX_CSV,
    TFS_SYNTAX_TSV,
    TFS_SYNTAX_JSONL
};

/* The length of a file's name without its .csv, .tsv or .jsonl, which may be in any letter case. 0
 * if it has no such extension, and then `syntax` is left alone. */
size_t tfs_syntax_of_name(const char *name, enum tfs_syntax *syntax);
