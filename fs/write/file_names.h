/* The files of a batch that is made of several. Each has a range of line numbers to itself, so
 * whatever refuses a line, however late, says which file it came from. */
#pragma once

#include "base/arena.h"
#include "base/list.h"
#include "fs/write/loader.h"

struct tfs_named_file {
    const char *name;
    struct tfs_input_file file;
};

/* All zero is a batch of one stream, which has no name. */
struct tfs_file_names {
    TFS_LIST(struct tfs_named_file) list;
    size_t begun; /* its owner counts those whose bytes have begun */
    struct tfs_arena arena;
};

/* EFBIG past 100,000 files. */
int tfs_file_names_add(struct tfs_file_names *files, enum tfs_syntax syntax, struct tfs_slice name,
                       struct tfs_error *error);

/* Turns each such number in the message into a line of its file: "b.csv: line 7". Bad input with no
 * such number is blamed on the file in hand. `files` may be NULL. */
void tfs_file_names_explain(const struct tfs_file_names *files, struct tfs_error *error);

void tfs_file_names_destroy(struct tfs_file_names *files);
