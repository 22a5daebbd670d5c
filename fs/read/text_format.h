/* The ways to show rows as lines of text. A new format is one of these. */
#pragma once

#include "column/batch.h"

/* The calls mean what those of format/csv/writer.h do. */
struct tfs_text_format {
    const char *name;
    bool stored_widths; /* the `csv_bytes` of a measured segment is its size in this format */
    int (*create)(const char *const *names, size_t count, bool with_operations, void **writer,
                  struct tfs_error *error);
    void (*destroy)(void *writer);
    void (*write_header)(const void *writer, struct tfs_buffer *out);
    int (*write)(void *writer, const struct tfs_batch *batch, struct tfs_buffer *out,
                 struct tfs_error *error);
    uint64_t (*measure)(const void *writer, const struct tfs_batch *batch, size_t start,
                        size_t count);
};

extern const struct tfs_text_format tfs_text_csv;
