/* Gives a running server tablets, and takes them away. */
#include "base/file.h"
#include "cluster/replica/server.h"

#include <stdlib.h>

/* Until the manifests are gone for good, a start would need their blocks and their log. */
static int erase(struct tfs_server *server, const tfs_replicas *replicas, struct tfs_error *error)
{
    if (replicas->count == 0)
        return 0;
    int code = 0;
    for (size_t i = 0; i < replicas->count; i++) {
        struct tfs_replica *replica = replicas->items[i];
        tfs_locks_close(&replica->locks);
        tfs_roster_remove(&server->roster, replica->id);
        tfs_replica_stop(replica);
        int erased = tfs_tablet_erase(replica->tablet, error);
        code = erased != 0 ? erased : code;
    }
    if (code == 0)
        code = tfs_directory_sync(server->home.runtime->env, server->home.directory, error);
    for (size_t i = 0; code == 0 && i < replicas->count; i++)
        tfs_raftlog_forget(server->raftlog, replicas->items[i]->id);
    return code;
}

struct births {
    tfs_replicas replicas;
    TFS_LIST(struct tfs_tablet *) tablets;
    TFS_LIST(struct tfs_tablet_origin) origins;
};

static int plan_birth(struct tfs_server *server, uint64_t id,
                      const struct tfs_tablet_origin *origin, struct births *births,
                      struct tfs_error *error)
{
    struct tfs_replica *replica = tfs_roster_find(&server->roster, id);
    tfs_replica_release(replica);
    if (replica != NULL)
        return 0;
    TFS_TRY(TFS_RESERVE(&births->replicas, 1, error));
    TFS_TRY(tfs_replica_create(&server->host, id, &replica, error));
    births->replicas.items[births->replicas.count++] = replica;
    TFS_TRY(TFS_PUSH(&births->tablets, replica->tablet, error));
    return TFS_PUSH(&births->origins, *origin, error);
}

/* One that has started may have voted, so it stays whatever becomes of the rest. */
static int give_birth(struct tfs_server *server, const struct births *births,
                      struct tfs_error *error)
{
    const tfs_replicas *replicas = &births->replicas;
    size_t started = 0;
    int code =
        tfs_tablets_format(births->tablets.items, births->origins.items, replicas->count, error);
    while (code == 0 && started < replicas->count) {
        struct tfs_replica *replica = replicas->items[started];
        code = tfs_replica_start(replica, error);
        if (code == 0)
            code = tfs_roster_add(&server->roster, replica, error);
        started += code == 0;
    }
    struct tfs_error ignored;
    if (code != 0)
        erase(server, &(tfs_replicas){replicas->items + started, replicas->count - started, 0},
              &ignored);
    return code;
}

int tfs_server_add(struct tfs_server *server, const uint64_t *tablet_ids,
                   const struct tfs_tablet_origin *origins, size_t count, struct tfs_error *error)
{
    struct births births = {0};
    int code = 0;
    tfs_lock(&server->changing);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = plan_birth(server, tablet_ids[i], &origins[i], &births, error);
    if (code == 0)
        code = give_birth(server, &births, error);
    tfs_unlock(&server->changing);
    tfs_replicas_destroy(&births.replicas);
    free(births.tablets.items);
    free(births.origins.items);
    return code;
}

int tfs_server_remove(struct tfs_server *server, const uint64_t *tablet_ids, size_t count,
                      struct tfs_error *error)
{
    tfs_replicas replicas = {0};
    TFS_TRY(TFS_RESERVE(&replicas, count + 1, error));
    tfs_lock(&server->changing);
    for (size_t i = 0; i < count; i++) {
        struct tfs_replica *replica = tfs_roster_find(&server->roster, tablet_ids[i]);
        if (replica != NULL)
            replicas.items[replicas.count++] = replica;
    }
    int code = erase(server, &replicas, error);
    tfs_unlock(&server->changing);
    tfs_replicas_destroy(&replicas);
    return code;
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
    if (replica->failure.code != 0 || tfs_tablet_stat(replica->tablet).prepared > 0)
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
    /* The catalog no longer names the tablets, so the next start finishes whatever fails here. */
    struct tfs_error cause;
    if (code == 0 && tfs_server_remove(server, tablet_ids, count, &cause) != 0)
        tfs_log(server->home.runtime, TFS_LOG_WARNING, "%s", cause.message);
    for (size_t i = 0; i < count && doomed[i].replica != NULL; i++) {
        if (code == EIO)
            tfs_tablet_break(doomed[i].replica->tablet);
        tfs_locks_release(&doomed[i].replica->locks, &doomed[i].hold);
        tfs_replica_release(doomed[i].replica);
    }
    free(doomed);
    return code;
}
