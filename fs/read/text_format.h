/* The ways to show rows as lines of text: a syntax, and the with/ options that apply to it. */
#pragma once

#include "format/print/printer.h"
#include "fs/view/with.h"

/* Plain data. */
struct tfs_text_format {
    char name[4 * TFS_WITH_TEXT_BYTES]; /* formats of one name give the same bytes */
    bool stored_widths; /* the `csv_bytes` of a measured segment is its size in this format */
    enum tfs_syntax syntax;
    struct tfs_with with;
};

/* EINVAL, naming an option that cannot apply to reading the syntax. The choice of columns, and so
 * `rowid`, is the caller's. */
int tfs_text_format_init(enum tfs_syntax syntax, const struct tfs_with *with,
                         struct tfs_text_format *out, struct tfs_error *error);

/* It points into the format. */
struct tfs_style tfs_text_format_style(const struct tfs_text_format *format);

/* As tfs_printer_create. The format must outlive the printer. */
int tfs_text_format_printer(const struct tfs_text_format *format, const char *const *names,
                            size_t count, bool with_operations, struct tfs_printer **out,
                            struct tfs_error *error);

/* For a file that no option but `rowid` can change: EINVAL, naming the option and `file`. */
int tfs_refuse_text_options(const struct tfs_with *with, const char *file, struct tfs_error *error);
