#include "fs/write/guard.h"

#include "cluster/client/snapshot.h"

static bool is_latest(const struct tfs_guard *guard)
{
    struct tfs_client *client = guard->fs->client;
    const struct tfs_table *table = NULL;
    struct tfs_table_stat stat;
    struct tfs_error ignored;
    bool latest = tfs_client_get(client, guard->table_id, &table, &ignored) == 0 &&
                  tfs_client_stat(client, table, &stat, &ignored) == 0 &&
                  stat.version == guard->known;
    tfs_table_release(table);
    return latest;
}

/* True if history shows a commit between the known version and this one. */
static bool overtaken(const struct tfs_guard *guard, uint64_t version)
{
    struct tfs_client *client = guard->fs->client;
    const struct tfs_table *table = NULL;
    struct tfs_snapshot *snapshot = NULL;
    struct tfs_source *commits = NULL;
    const struct tfs_batch *batch = NULL;
    struct tfs_error ignored;
    bool found = tfs_client_get(client, guard->table_id, &table, &ignored) == 0 &&
                 tfs_client_snapshot(client, table, version, 0, &snapshot, &ignored) == 0 &&
                 tfs_snapshot_commits(snapshot, guard->known, &commits, &ignored) == 0 &&
                 commits->next(commits, &batch, &ignored) == 0 && batch != NULL &&
                 (uint64_t)batch->vectors[TFS_COMMIT_VERSION].integers[0] < version;
    tfs_source_destroy(commits);
    tfs_snapshot_destroy(snapshot);
    tfs_table_release(table);
    return found;
}

struct tfs_guard tfs_guard_begin(struct tfs_fs *fs, struct tfs_caller *caller, uint64_t table_id,
                                 bool whole)
{
    struct tfs_guard guard = {fs, caller, table_id,
                              tfs_mark_get(fs->marks, caller, TFS_MARK_READ, table_id), whole};
    if (guard.known != 0 && !whole && !is_latest(&guard))
        guard.known = 0;
    return guard;
}

void tfs_guard_end(const struct tfs_guard *guard, uint64_t version)
{
    if (guard->known != 0 && version != 0 && (guard->whole || !overtaken(guard, version)))
        tfs_mark_set(guard->fs->marks, guard->caller, TFS_MARK_READ, guard->table_id, version);
}
