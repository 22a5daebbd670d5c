/* What all the requests of one mount share. Only kernel/ knows FUSE. */
#pragma once

#include "cluster/client/client.h"
#include "fs/process/marks.h"
#include "fs/read/parquet/readers.h"
#include "fs/refusals.h"
#include "fs/write/seats.h"
#include "fs/write/temporary.h"

/* Its members never change, and each is safe from any thread. */
struct tfs_fs {
    struct tfs_client *client;
    struct tfs_runtime *runtime;
    struct tfs_ownership ownership; /* of the root directory */
    int64_t started_us;
    struct tfs_refusals *refusals;
    struct tfs_marks *marks;
    struct tfs_temporaries *temporaries;
    struct tfs_parquet_readers *parquet_readers;
    struct tfs_seats seats;
    struct tfs_turns scans;
};

/* The client must outlive it. */
int tfs_fs_create(struct tfs_client *client, struct tfs_ownership ownership, struct tfs_fs **out,
                  struct tfs_error *error);
void tfs_fs_destroy(struct tfs_fs *fs);

/* Puts the failure in `errors`, and returns the errno that the caller should get. `table_id` may be
 * 0, and `caller` NULL. */
int tfs_fs_refuse(struct tfs_fs *fs, uint64_t table_id, const struct tfs_caller *caller,
                  const struct tfs_error *error);
