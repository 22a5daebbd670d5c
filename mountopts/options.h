/* The options after -o. Parsing, validation and --help all come from one table. */
#pragma once

#include "base/buffer.h"

struct tfs_options {
    uint64_t memory_bytes;
    uint64_t flush_bytes;
    uint64_t split_bytes;
    int64_t timeout_us;
    int64_t dead_after_us;
    int64_t scrub_every_us;
    char *key_path; /* NULL if none was given, as are the next two */
    char *log_path;
    char *metrics_address;
    uint32_t max_read_bytes; /* or 0 */
    unsigned idle_threads;
    bool follower_reads;
    bool insecure;
    bool allow_other;
    struct tfs_buffer fuse; /* those for libfuse, separated by commas; ends in NUL unless empty */
};

/* Sets the defaults. */
void tfs_options_init(struct tfs_options *options);
void tfs_options_destroy(struct tfs_options *options);

/* Applies a list such as "ro,memory=1G". A backslash makes the next character literal. EINVAL names
 * an unknown option, or one with a bad value. */
int tfs_options_parse(struct tfs_options *options, const char *list, struct tfs_error *error);
/* Applies one option. `value` is NULL for one that takes none. */
int tfs_options_set(struct tfs_options *options, const char *name, const char *value,
                    struct tfs_error *error);

/* Appends a line for each option. */
void tfs_options_help(struct tfs_buffer *out);
