/* The ways to show rows as lines of text: a syntax, and the with/ options that apply to it. */
#pragma once

#include "column/batch.h"
#include "format/syntax.h"
#include "fs/view/with.h"

/* Plain data. The calls mean what those of format/print/printer.h do. */
struct tfs_text_format {
    char name[4 * TFS_WITH_TEXT_BYTES]; /* formats of one name give the same bytes */
    bool stored_widths; /* the `csv_bytes` of a measured segment is its size in this format */
    enum tfs_syntax syntax;
    struct tfs_with with;
    /* The format must outlive the writer. */
    int (*create)(const struct tfs_text_format *format, const char *const *names, size_t count,
                  bool with_operations, void **writer, struct tfs_error *error);
    void (*destroy)(void *writer);
    void (*write_header)(const void *writer, struct tfs_buffer *out);
    int (*write)(void *writer, const struct tfs_batch *batch, struct tfs_buffer *out,
                 struct tfs_error *error);
    int (*measure)(void *writer, const struct tfs_batch *batch, size_t start, size_t count,
                   uint64_t *bytes, struct tfs_error *error);
};

extern const struct tfs_text_format tfs_text_csv;
extern const struct tfs_text_format tfs_text_tsv;
extern const struct tfs_text_format tfs_text_jsonl;

/* One of those three with options. EINVAL, naming an option that cannot apply to reading it. The
 * choice of columns, and so `rowid`, is the caller's. */
int tfs_text_format_adapt(const struct tfs_text_format *base, const struct tfs_with *with,
                          struct tfs_text_format *out, struct tfs_error *error);

/* For a file that no option but `rowid` can change: EINVAL, naming the option and `file`. */
int tfs_refuse_text_options(const struct tfs_with *with, const char *file, struct tfs_error *error);
