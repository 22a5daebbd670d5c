/* How far a load has come, on one line of a terminal, and in the end its summary. */
#pragma once

#include "base/env.h"

struct tfs_progress_line {
    uint64_t total_bytes; /* 0 if an input's size is unknown */
    uint64_t bytes;
    uint64_t rows;
    uint64_t skipped; /* lines */
    /* Private. */
    struct tfs_env env;
    bool on_terminal;
    int64_t began_us;
    int64_t shown_us; /* 0 if the line is empty */
};

void tfs_progress_line_begin(struct tfs_progress_line *progress);

/* True if standard error is a terminal, and the line is out of date. */
bool tfs_progress_line_is_due(struct tfs_progress_line *progress);
/* With `committing`, it says so in place of the time left. */
void tfs_progress_line_show(struct tfs_progress_line *progress, bool committing);
void tfs_progress_line_clear(struct tfs_progress_line *progress);

/* Prints "TABLE: VERB 12 rows from 2 files in 0.1 s (…)" on standard output. */
void tfs_progress_line_summarise(struct tfs_progress_line *progress, const char *verb,
                                 size_t file_count, const char *table);
