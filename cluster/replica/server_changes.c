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

/* It has no files, and is reported as damaged, so that the master looks for another server. */
static int add_stillborn(struct tfs_server *server, uint64_t id, struct tfs_error *error)
{
    struct tfs_error cause = *error;
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_replica_create(&server->host, id, &replica, error));
    tfs_server_give_up(server, replica, &cause);
    int code = tfs_roster_add(&server->roster, replica, error);
    tfs_replica_release(replica);
    return code;
}

static int plan_birth(struct tfs_server *server, uint64_t id,
                      const struct tfs_tablet_origin *origin, struct births *births,
                      struct tfs_error *error)
{
    struct tfs_replica *replica = tfs_roster_find(&server->roster, id);
    tfs_replica_release(replica);
    if (replica != NULL)
        return 0;
    int code = origin->voter_count == 0 ? tfs_raftlog_bury(server->raftlog, id, error) : 0;
    if (code != 0)
        return code == EIO ? add_stillborn(server, id, error) : code;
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
    tfs_lock(&server->bearing);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = plan_birth(server, tablet_ids[i], &origins[i], &births, error);
    if (code == 0)
        code = give_birth(server, &births, error);
    tfs_unlock(&server->bearing);
    tfs_unlock(&server->changing);
    tfs_replicas_destroy(&births.replicas);
    free(births.tablets.items);
    free(births.origins.items);
    return code;
}

static int bear(struct tfs_server *server, struct tfs_replica *parent,
                const struct tfs_split *split, struct tfs_slice stamp, struct tfs_replica *heir,
                struct tfs_error *error)
{
    heir->newborn = true;
    TFS_TRY(tfs_tablet_bear(parent->tablet, split, TFS_SEED_INDEX, stamp, heir->tablet, error));
    int code = tfs_replica_start(heir, error);
    /* That says nothing against the heir's files, and a damaged replica is deleted. */
    if (code == ENOMEM)
        return code;
    if (code != 0)
        tfs_server_give_up(server, heir, error);
    TFS_TRY(tfs_roster_add(&server->roster, heir, error));
    server->heirs++;
    return 0;
}

int tfs_server_bear(const struct tfs_replica_host *host, struct tfs_replica *parent,
                    const struct tfs_split *split, struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_server *server = TFS_CONTAINER(host, struct tfs_server, host);
    int code = 0;
    tfs_lock(&server->bearing);
    struct tfs_replica *heir = tfs_roster_find(&server->roster, split->heir_id);
    if (heir == NULL && (code = tfs_replica_create(host, split->heir_id, &heir, error)) == 0)
        code = bear(server, parent, split, stamp, heir, error);
    tfs_unlock(&server->bearing);
    tfs_replica_release(heir);
    /* The parent ends with all its keys, and must not free a block that the heir's manifest names.
     */
    if (code != 0 && code != ENOSPC)
        tfs_tablet_break(parent->tablet);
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
