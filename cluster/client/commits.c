/* A table's list of commits, merged from its tablets', which list the batches that they decided. */
#include "cluster/client/held.h"

#include "base/list.h"

#include <stdlib.h>

enum {
    FIRST_COMMITS = 64, /* most readers want only the next few */
    MAX_COMMITS = 32768,
    COMMITS_GROWTH = 8,
    MIN_COMMITS_EACH = 16
};

struct commit_source {
    struct tfs_source source;
    struct tfs_snapshot *snapshot;
    uint64_t after;
    size_t wanted;

    /* Of one round of requests. */
    size_t wanted_each;
    uint64_t horizon; /* every tablet has listed its commits up to here */
    TFS_LIST(struct tfs_commit_record) records;
    struct tfs_arena arena;
    struct tfs_batch *batch;
};

static int take_commits(void *context, size_t index, struct tfs_cursor *answer,
                        struct tfs_error *error)
{
    struct commit_source *commits = context;
    (void)index;
    for (size_t count = 1; answer->left > 0; count++) {
        struct tfs_commit_record record = tfs_commit_record_decode(answer);
        answer->failed |= record.version <= commits->after;
        if (!tfs_arena_keep(&commits->arena, &record.operation))
            return tfs_no_memory(error);
        TFS_TRY(TFS_PUSH(&commits->records, record, error));
        if (count == commits->wanted_each)
            commits->horizon = TFS_MIN(commits->horizon, record.version);
    }
    return 0;
}

static int by_version(const void *first, const void *second)
{
    return TFS_ORDER(((const struct tfs_commit_record *)first)->version,
                     ((const struct tfs_commit_record *)second)->version);
}

static int fill_batch(struct commit_source *commits, struct tfs_error *error)
{
    static const struct tfs_column columns[] = {
        [TFS_COMMIT_VERSION] = {.id = 1, .type.kind = TFS_BIGINT},
        [TFS_COMMIT_OPERATION] = {.id = 2, .type.kind = TFS_TEXT},
        [TFS_COMMIT_ROWS] = {.id = 3, .type.kind = TFS_BIGINT},
    };
    const struct tfs_commit_record *records = commits->records.items;
    size_t count = commits->records.count;
    qsort(commits->records.items, count, sizeof *records, by_version);
    TFS_TRY(tfs_batch_create(columns, TFS_COUNT(columns), count, 0, &commits->batch, error));
    struct tfs_batch *batch = commits->batch;
    for (size_t i = 0; i < count && records[i].version <= commits->horizon; i++) {
        /* Every tablet lists an ALTER. */
        if (i > 0 && records[i].version == records[i - 1].version &&
            tfs_slice_equal(records[i].operation, tfs_slice_of("alter")))
            continue;
        batch->vectors[TFS_COMMIT_VERSION].integers[batch->rows] = (int64_t)records[i].version;
        batch->vectors[TFS_COMMIT_OPERATION].bytes[batch->rows] = records[i].operation;
        batch->vectors[TFS_COMMIT_ROWS].integers[batch->rows++] = (int64_t)records[i].rows;
    }
    return 0;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct commit_source *commits = TFS_CONTAINER(source, struct commit_source, source);
    struct tfs_snapshot *snapshot = commits->snapshot;
    tfs_batch_destroy(commits->batch);
    *batch = commits->batch = NULL;
    if (commits->after >= snapshot->version)
        return 0;
    tfs_arena_reset(&commits->arena);
    commits->records.count = 0;
    commits->horizon = snapshot->version;
    commits->wanted_each = TFS_MAX(commits->wanted / snapshot->count, (size_t)MIN_COMMITS_EACH);
    commits->wanted = TFS_MIN(commits->wanted * COMMITS_GROWTH, (size_t)MAX_COMMITS);
    struct tfs_question question = {.operation = TFS_READ_COMMITS,
                                    .since = commits->after,
                                    .version = snapshot->version,
                                    .size = commits->wanted_each};
    TFS_TRY(tfs_snapshot_poll(snapshot, &question, NULL, take_commits, commits, error));
    if (commits->records.count > 0)
        TFS_TRY(fill_batch(commits, error));
    commits->after = commits->horizon;
    *batch = commits->batch;
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    (void)source, (void)key;
    return tfs_fail(error, ESPIPE, "a list of commits has no keys");
}

static void destroy(struct tfs_source *source)
{
    struct commit_source *commits = TFS_CONTAINER(source, struct commit_source, source);
    tfs_batch_destroy(commits->batch);
    tfs_arena_destroy(&commits->arena);
    free(commits->records.items);
    free(commits);
}

int tfs_snapshot_commits(struct tfs_snapshot *snapshot, uint64_t after, struct tfs_source **out,
                         struct tfs_error *error)
{
    struct commit_source *commits = malloc(sizeof *commits);
    if (commits == NULL)
        return tfs_no_memory(error);
    *commits = (struct commit_source){.source = {seek, next, destroy},
                                      .snapshot = snapshot,
                                      .after = TFS_MAX(after, snapshot->oldest),
                                      .wanted = FIRST_COMMITS};
    *out = &commits->source;
    return 0;
}
