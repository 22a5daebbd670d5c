#include "cluster/replica/server.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdlib.h>

static int open_parts(struct tfs_server *server, const char *directory, size_t flush_bytes,
                      struct tfs_error *error)
{
    struct tfs_runtime *runtime = server->home.runtime;
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%s/tablets", directory));
    TFS_TRY(tfs_directory_make(runtime->env, path.text, error));
    /* A manifest renamed just before a kill may not be durable, and space is freed on its word. */
    TFS_TRY(tfs_directory_sync(runtime->env, path.text, error));
    server->home.directory = tfs_arena_string(&server->arena, tfs_slice_of(path.text));
    if (server->home.directory == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_path_format(&path, error, "%s/data", directory));
    TFS_TRY(tfs_blocks_open(runtime, path.text, &server->home.blocks, error));
    struct tfs_scheduler_options options = {runtime, &server->roster, server->home.blocks,
                                            server->raftlog, flush_bytes};
    return tfs_scheduler_create(&options, &server->scheduler, error);
}

int tfs_server_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
                    struct tfs_router *router, uint64_t id, const char *directory,
                    size_t flush_bytes, struct tfs_server **out, struct tfs_error *error)
{
    struct tfs_server *server = calloc(1, sizeof *server);
    if (server == NULL)
        return tfs_no_memory(error);
    server->id = id;
    server->raftlog = raftlog;
    server->router = router;
    server->home.runtime = runtime;
    tfs_monitor_init(&server->roster.lock, runtime->env);
    int code = open_parts(server, directory, flush_bytes, error);
    if (code == 0)
        *out = server;
    else
        tfs_server_destroy(server);
    return code;
}

void tfs_server_destroy(struct tfs_server *server)
{
    if (server == NULL)
        return;
    tfs_scheduler_destroy(server->scheduler);
    if (server->home.blocks != NULL)
        tfs_blocks_keep_all(server->home.blocks);
    tfs_replicas_destroy(&server->roster.replicas);
    tfs_blocks_destroy(server->home.blocks);
    tfs_arena_destroy(&server->arena);
    free(server);
}

void tfs_server_give_up(struct tfs_server *server, struct tfs_replica *replica,
                        const struct tfs_error *cause)
{
    tfs_error_set(&replica->failure, EIO, "tablet %" PRIu64 " cannot be opened: %s", replica->id,
                  cause->message);
    tfs_log(server->home.runtime, TFS_LOG_ERROR, "%s", replica->failure.message);
    server->doubtful = true;
}

int tfs_server_load(struct tfs_server *server, uint64_t tablet_id, struct tfs_error *error)
{
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_replica_create(&server->home, server->scheduler, tablet_id, &replica, error));
    struct tfs_error cause;
    if (tfs_tablet_load(replica->tablet, &cause) != 0)
        tfs_server_give_up(server, replica, &cause);
    int code = tfs_roster_add(&server->roster, replica, error);
    tfs_replica_release(replica);
    return code;
}

static int remove_stray(struct tfs_server *server, uint64_t id, struct tfs_error *error)
{
    struct tfs_tablet *tablet = NULL;
    TFS_TRY(tfs_tablet_create(&server->home, id, &tablet, error));
    int code = tfs_tablet_erase(tablet, error);
    tfs_tablet_destroy(tablet);
    return code;
}

static int remove_strays(struct tfs_server *server, bool (*was_dropped)(void *, uint64_t id),
                         void *context, struct tfs_error *error)
{
    struct tfs_runtime *runtime = server->home.runtime;
    uint64_t *ids = NULL;
    size_t count = 0;
    int code = tfs_directory_numbers(runtime->env, server->home.directory, TFS_MANIFEST_SUFFIX,
                                     &ids, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++) {
        struct tfs_replica *replica = tfs_roster_find(&server->roster, ids[i]);
        if (replica == NULL && was_dropped(context, ids[i]))
            code = remove_stray(server, ids[i], error);
        else if (replica == NULL)
            code = tfs_fail(error, EIO,
                            "the catalog is older than tablet %" PRIu64 " in %s; restore the whole "
                            "directory from one backup",
                            ids[i], server->home.directory);
        tfs_replica_release(replica);
    }
    free(ids);
    return code;
}

int tfs_server_replay(struct tfs_server *server, bool (*was_dropped)(void *, uint64_t id),
                      void *context, struct tfs_error *error)
{
    TFS_TRY(remove_strays(server, was_dropped, context, error));
    /* Replaying a bulk batch writes its blocks again, and on a full disk needs their space. */
    struct tfs_error cause;
    if (!server->doubtful)
        tfs_blocks_reclaim(server->home.blocks);
    if (tfs_blocks_collect(server->home.blocks, &cause) != 0)
        tfs_log(server->home.runtime, TFS_LOG_WARNING, "cannot give space back: %s", cause.message);

    const tfs_replicas *replicas = &server->roster.replicas;
    for (size_t i = 0; i < replicas->count; i++) {
        struct tfs_replica *replica = replicas->items[i];
        if (replica->failure.code == 0 && tfs_replica_start(replica, server->raftlog, &cause) != 0)
            tfs_server_give_up(server, replica, &cause);
    }
    if (!server->doubtful)
        tfs_raftlog_forget_closed(server->raftlog);
    return 0;
}

int tfs_server_find(struct tfs_server *server, uint64_t tablet_id, struct tfs_replica **out,
                    struct tfs_error *error)
{
    struct tfs_replica *replica = tfs_roster_find(&server->roster, tablet_id);
    if (replica == NULL)
        return tfs_fail(error, ENOENT, "the table has been dropped or given a new schema");
    if (replica->failure.code == 0) {
        *out = replica;
        return 0;
    }
    *error = replica->failure;
    tfs_replica_release(replica);
    return tfs_error_code(error);
}

int tfs_server_add(struct tfs_server *server, uint64_t tablet_id, uint64_t table_id,
                   const struct tfs_schema *schema, uint64_t version, struct tfs_error *error)
{
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_replica_create(&server->home, server->scheduler, tablet_id, &replica, error));
    int code = tfs_tablet_format(replica->tablet, table_id, schema, version, error);
    if (code == 0)
        code = tfs_replica_start(replica, server->raftlog, error);
    if (code == 0)
        code = tfs_roster_add(&server->roster, replica, error);
    tfs_replica_release(replica);
    return code;
}

/* The catalog no longer names the tablet, so the next start finishes whatever fails here. */
static void erase(struct tfs_server *server, struct tfs_replica *replica)
{
    struct tfs_error error;
    tfs_locks_close(&replica->locks);
    tfs_roster_remove(&server->roster, replica->id);
    if (tfs_tablet_erase(replica->tablet, &error) != 0)
        tfs_log(server->home.runtime, TFS_LOG_WARNING, "%s", error.message);
    tfs_replica_stop(replica);
    tfs_raftlog_forget(server->raftlog, replica->id);
}

struct doomed {
    struct tfs_replica *replica;
    struct tfs_hold hold;
};

static int shut_out_writers(struct tfs_server *server, uint64_t tablet_id, struct doomed *doomed,
                            struct tfs_holdings *holdings, struct tfs_error *error)
{
    struct tfs_replica *replica = doomed->replica = tfs_roster_find(&server->roster, tablet_id);
    if (replica == NULL)
        return tfs_fail(error, ENOENT, "the table has been dropped or given a new schema");
    struct tfs_key_set all = {.whole_tablet = true};
    TFS_TRY(tfs_locks_acquire(&replica->locks, &doomed->hold, all, true, error));
    struct tfs_batch_id batch_id;
    uint64_t decider;
    if (replica->failure.code != 0 || tfs_tablet_undecided(replica->tablet, &batch_id, &decider))
        holdings->damaged = true;
    else
        holdings->rows += tfs_tablet_stat(replica->tablet).rows;
    return 0;
}

int tfs_server_drop(struct tfs_server *server, const uint64_t *tablet_ids, size_t count,
                    tfs_drop_decider *decide, void *context, struct tfs_error *error)
{
    struct doomed *doomed = calloc(count + 1, sizeof *doomed);
    if (doomed == NULL)
        return tfs_no_memory(error);
    struct tfs_holdings holdings = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < count; i++)
        code = shut_out_writers(server, tablet_ids[i], &doomed[i], &holdings, error);
    if (code == 0 && decide != NULL)
        code = decide(context, holdings, error);
    for (size_t i = 0; i < count && doomed[i].replica != NULL; i++) {
        if (code == 0)
            erase(server, doomed[i].replica);
        else if (code == EIO)
            tfs_tablet_break(doomed[i].replica->tablet);
        tfs_locks_release(&doomed[i].replica->locks, &doomed[i].hold);
        tfs_replica_release(doomed[i].replica);
    }
    free(doomed);
    return code;
}
