/* The loader's pipeline: one pass over the bytes of a batch, to a write or to a survey. */
#pragma once

#include "fs/write/intake.h"
#include "fs/write/loader_jobs.h"
#include "fs/write/long_record.h"

/* Up to here, a batch is parsed and checked inside each write, where the shell sees its errors. */
#define TFS_SMALL_BATCH_BYTES (64 * TFS_KIB)

/* Set `client` and `options`, zero the rest, and start a file. It must not move. */
struct tfs_load {
    struct tfs_client *client;
    struct tfs_loader_options options;
    const struct tfs_table *table;
    struct tfs_loader_header header;
    struct tfs_intake intake;
    struct tfs_tally committed;
    /* All zero between batches. A stream's goes on through its commits. */
    struct {
        bool begun;
        bool cutting;
        uint64_t bytes;        /* since the last commit */
        uint64_t lines_before; /* of the file in hand */
        struct tfs_write_options options;
        struct tfs_inference *inference; /* if the table has no schema */
        struct tfs_csv_cutter cutter;
        struct tfs_long_record long_record; /* the first of the cutter's */
        struct tfs_csv_piece piece;         /* the one in hand */
        struct tfs_loader_jobs jobs;
    } batch;
};

void tfs_load_destroy(struct tfs_load *load);

/* Ends any batch, and forgets the header and all else that earlier bytes have shown. */
void tfs_load_start_file(struct tfs_load *load, const struct tfs_table *table);

/* After any of these has failed, the batch can only be ended. */
int tfs_load_begin(struct tfs_load *load, struct tfs_write_options options,
                   struct tfs_error *error);
int tfs_load_write(struct tfs_load *load, struct tfs_slice bytes, struct tfs_error *error);
/* Ends the file in hand, if there is one, and goes on with the same batch. */
int tfs_load_next_file(struct tfs_load *load, struct tfs_input_file *file, struct tfs_error *error);

/* Finishes the work on every complete line. With `whole`, the input has ended, and with it a last
 * line that has no line end. */
int tfs_load_drain(struct tfs_load *load, bool whole, struct tfs_error *error);
/* Drains, and commits. The table must have a schema. */
int tfs_load_commit(struct tfs_load *load, bool whole, uint64_t *version, struct tfs_error *error);

void tfs_load_end(struct tfs_load *load);
