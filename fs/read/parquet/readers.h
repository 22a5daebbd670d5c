/* What a mount remembers of the Parquet files that it has served: the chunks that it encoded, and
 * the edition that each process saw last. Safe from any thread. */
#pragma once

#include "base/error.h"
#include "base/runtime.h"
#include "fs/process/caller.h"
#include "fs/read/content.h"

struct tfs_parquet_readers;

int tfs_parquet_readers_create(struct tfs_runtime *runtime, struct tfs_parquet_readers **out,
                               struct tfs_error *error);
/* Every file must have been closed. */
void tfs_parquet_readers_destroy(struct tfs_parquet_readers *readers);

/* Frees all of a table's that no open file holds. */
void tfs_parquet_readers_drop_table(struct tfs_parquet_readers *readers, uint64_t table_id);

/* Who reads which path. */
struct tfs_parquet_reader {
    struct tfs_parquet_readers *readers;
    struct tfs_caller *caller;
    uint64_t path; /* the entry's serial */
};

/* Counts a stat of the closed file, and says whether its size should be exact, though that may take
 * encoding. Spark stats a file several times, and then looks for the footer by the last size that
 * it got. ls, find and du ask once. */
bool tfs_parquet_reader_insists(const struct tfs_parquet_reader *reader, uint64_t table_id);

/* Tells the bytes of one Parquet file from those of any other. */
struct tfs_parquet_identity {
    uint64_t digest; /* never 0 */
    bool tight;      /* it extends no earlier file */
};

/* Of what tfs_open_parquet gave. */
struct tfs_parquet_identity tfs_parquet_identity(struct tfs_content *file);

/* The digest of the file that the process was given last, or 0. It never waits for an open. */
uint64_t tfs_parquet_reader_digest(const struct tfs_parquet_reader *reader, uint64_t table_id);
