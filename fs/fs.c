#include "fs/fs.h"

#include "cluster/client/write.h"

#include <stdlib.h>

#define SCAN_TURN_US (2 * TFS_SECOND_US)
enum {
    SPARE_SCANS = 6 /* beyond one for each core, as some wait for a disk or a server */
};

static void add_error(struct tfs_fs *fs, uint64_t table_id, const struct tfs_caller *caller,
                      const char *message)
{
    const struct tfs_table *table = NULL;
    struct tfs_error dropped;
    if (table_id != 0 && tfs_client_get(fs->client, table_id, &table, &dropped) != 0)
        table = NULL;
    tfs_refusals_add(fs->refusals, table, caller, message);
    tfs_table_release(table);
}

static void hear_outcome(void *fs, uint64_t table_id, const char *message)
{
    add_error(fs, table_id, NULL, message);
}

int tfs_fs_create(struct tfs_client *client, struct tfs_ownership ownership, struct tfs_fs **out,
                  struct tfs_error *error)
{
    struct tfs_fs *fs = calloc(1, sizeof *fs);
    if (fs == NULL)
        return tfs_no_memory(error);
    fs->client = client;
    fs->runtime = tfs_client_runtime(client);
    fs->ownership = ownership;
    fs->started_us = tfs_wall_us(fs->runtime);
    tfs_seats_init(&fs->seats, fs->runtime);
    tfs_turns_init(&fs->scans, fs->runtime->env, tfs_tasks_width(fs->runtime->tasks) + SPARE_SCANS,
                   SCAN_TURN_US);

    int code = tfs_refusals_create(fs->runtime->env, &fs->refusals, error);
    if (code == 0)
        code = tfs_marks_create(fs->runtime->env, &fs->marks, error);
    if (code == 0)
        code = tfs_temporaries_create(fs->runtime, &fs->temporaries, error);
    if (code == 0)
        code = tfs_parquet_readers_create(fs->runtime, &fs->parquet_readers, error);
    if (code != 0) {
        tfs_fs_destroy(fs);
        return code;
    }
    tfs_client_listen(client, hear_outcome, fs);
    *out = fs;
    return 0;
}

void tfs_fs_destroy(struct tfs_fs *fs)
{
    if (fs == NULL)
        return;
    tfs_parquet_readers_destroy(fs->parquet_readers);
    tfs_client_listen(fs->client, NULL, NULL);
    tfs_temporaries_destroy(fs->temporaries);
    tfs_marks_destroy(fs->marks);
    tfs_refusals_destroy(fs->refusals);
    free(fs);
}

int tfs_fs_refuse(struct tfs_fs *fs, uint64_t table_id, const struct tfs_caller *caller,
                  const struct tfs_error *error)
{
    add_error(fs, table_id, caller, error->message);
    if (error->code == EIO)
        tfs_log(fs->runtime, TFS_LOG_ERROR, "a caller was given EIO: %s; see tabletfs status",
                error->message);
    return tfs_error_code(error);
}
