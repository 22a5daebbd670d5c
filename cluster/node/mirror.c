#include "cluster/node/mirror.h"

#include "meta/spans.h"

_Static_assert((int)TFS_MAX_PLACED <= (int)TFS_MAX_MEMBERS, "the router must hold every member");

int tfs_mirror_init(struct tfs_mirror *mirror, struct tfs_error *error)
{
    struct tfs_catalog *empty = NULL;
    tfs_monitor_init(&mirror->lock, mirror->runtime->env);
    TFS_TRY(tfs_catalog_copy(NULL, &empty, error));
    mirror->catalog = empty;
    return 0;
}

void tfs_mirror_destroy(struct tfs_mirror *mirror)
{
    tfs_catalog_release(mirror->catalog);
}

static int teach_group(struct tfs_router *router, uint64_t group_id,
                       const struct tfs_placement *placement, struct tfs_error *error)
{
    struct tfs_members members = {.count = placement->count};
    for (size_t i = 0; i < placement->count; i++)
        members.ids[i] = placement->members[i].server_id;
    return tfs_router_learn_group(router, group_id, &members, error);
}

static int teach_cluster(struct tfs_mirror *mirror, const struct tfs_cluster *cluster,
                         struct tfs_error *error)
{
    if (mirror->taught_revision != 0 && cluster->revision <= mirror->taught_revision)
        return 0;
    for (size_t i = 0; i < cluster->servers.count; i++) {
        const struct tfs_server_record *server = &cluster->servers.items[i];
        /* What is meant for a server that has been replaced must not go to its successor. */
        const char *address = server->replaced ? "" : server->address;
        TFS_TRY(tfs_router_learn_server(mirror->router, server->id, address, error));
    }
    TFS_TRY(teach_group(mirror->router, TFS_CATALOG_GROUP_ID, &cluster->masters, error));
    mirror->taught_revision = cluster->revision;
    return 0;
}

int tfs_mirror_teach(struct tfs_mirror *mirror, const struct tfs_cluster *cluster,
                     struct tfs_error *error)
{
    tfs_lock(&mirror->lock);
    int code = teach_cluster(mirror, cluster, error);
    tfs_unlock(&mirror->lock);
    return code;
}

struct lesson {
    struct tfs_router *router;
    const struct tfs_catalog *catalog; /* the new one */
};

/* A successor's tablets may have gone to the table that it was for. */
static void forget_tablets(const struct lesson *lesson, const struct tfs_table *before)
{
    const struct tfs_table *now =
        tfs_table_index_get(&lesson->catalog->tables, tfs_table_destiny(before));
    if (now != NULL && now->id == before->id && now->schema != NULL &&
        now->first_version == before->first_version &&
        now->schema->past.range_dropped_in == before->schema->past.range_dropped_in)
        return;
    for (size_t i = 0; i < before->tablet_count; i++)
        if (now == NULL || tfs_table_find_tablet(now, before->tablet_ids[i]) == TFS_NO_TABLET)
            tfs_router_forget_group(lesson->router, before->tablet_ids[i]);
}

static int teach_table(void *context, const struct tfs_table *before, const struct tfs_table *after,
                       struct tfs_error *error)
{
    const struct lesson *lesson = context;
    struct tfs_router *router = lesson->router;
    if (before != NULL && before->schema != NULL)
        forget_tablets(lesson, before);
    for (size_t i = 0; after != NULL && i < after->tablet_count; i++)
        TFS_TRY(teach_group(router, after->tablet_ids[i], &after->placements[i], error));
    return 0;
}

/* Fetches overlap, and the newest answer wins. */
static int adopt(struct tfs_mirror *mirror, const struct tfs_catalog *catalog,
                 struct tfs_error *error)
{
    if (catalog->revision <= mirror->catalog->revision)
        return 0;
    TFS_TRY(teach_cluster(mirror, &catalog->cluster, error));
    TFS_TRY(tfs_catalog_compare(mirror->catalog, catalog, teach_table,
                                &(struct lesson){mirror->router, catalog}, error));
    tfs_catalog_release(mirror->catalog);
    mirror->catalog = tfs_catalog_retain(catalog);
    return 0;
}

int tfs_mirror_fetch(struct tfs_mirror *mirror, int64_t deadline_us, struct tfs_error *error)
{
    const struct tfs_catalog *base = tfs_mirror_catalog(mirror);
    const struct tfs_catalog *catalog = NULL;
    struct tfs_space space;
    mirror->behind = false;
    int code = tfs_masters_fetch(mirror->router, mirror->cluster_id, base, deadline_us, &catalog,
                                 &space, error);
    if (code == 0) {
        tfs_lock(&mirror->lock);
        code = adopt(mirror, catalog, error);
        /* A master that has just begun to lead has heard of none. */
        if (space.total_bytes != 0)
            mirror->space = space;
        tfs_unlock(&mirror->lock);
        mirror->cut_off = false;
    }
    if (code != 0)
        mirror->behind = true;
    tfs_catalog_release(catalog);
    tfs_catalog_release(base);
    return code;
}

const struct tfs_catalog *tfs_mirror_catalog(struct tfs_mirror *mirror)
{
    tfs_lock(&mirror->lock);
    const struct tfs_catalog *catalog = tfs_catalog_retain(mirror->catalog);
    tfs_unlock(&mirror->lock);
    return catalog;
}

struct tfs_space tfs_mirror_space(struct tfs_mirror *mirror)
{
    tfs_lock(&mirror->lock);
    struct tfs_space space = mirror->space;
    tfs_unlock(&mirror->lock);
    return space;
}

/* Only the masters can record a server's new address. If most of them have one, they must first
 * find each other. */
static void heed_hello(struct tfs_mirror *mirror, const char *address,
                       const struct tfs_hello *hello)
{
    struct tfs_error ignored;
    tfs_mirror_teach(mirror, &hello->cluster, &ignored);
    const struct tfs_server_record *record = tfs_cluster_find(&hello->cluster, hello->server_id);
    if (record != NULL && !record->replaced && strcmp(record->address, address) != 0)
        tfs_router_learn_server(mirror->router, hello->server_id, address, &ignored);
}

/* The masters may have moved, even off every seed. So each call asks the next seed or, by turns,
 * the next server. It always fails, which has the router pause before it asks the masters again. */
static int locate_masters(struct tfs_mirror *mirror, int64_t deadline_us, struct tfs_error *error)
{
    if (mirror->wire != NULL) {
        size_t turn = mirror->locatings++;
        const char *address = mirror->seeds.addresses[turn / 2 % mirror->seeds.count];
        struct tfs_address_text server;
        if (turn % 2 == 1 && tfs_router_address_in_turn(mirror->router, turn / 2, &server))
            address = server.text;
        struct tfs_hello hello;
        if (tfs_hello_ask(mirror->wire, address, deadline_us, &hello, error) == 0 &&
            hello.cluster_id == mirror->cluster_id && hello.cluster.revision != 0)
            heed_hello(mirror, address, &hello);
        tfs_cluster_destroy(&hello.cluster);
    }
    return tfs_fail(error, EAGAIN, "no master leads");
}

/* Ids are never reused, so even an old catalog can tell that a tablet is gone. */
static int locate_known(struct tfs_mirror *mirror, uint64_t tablet_id, bool fresh,
                        struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(mirror);
    bool gone = (fresh || tablet_id < catalog->next_id) &&
                tfs_catalog_placement(catalog, tablet_id) == NULL;
    tfs_catalog_release(catalog);
    return gone ? tfs_fail(error, ENOENT, "the table has been dropped or given a new schema") : 0;
}

int tfs_mirror_locate(struct tfs_mirror *mirror, uint64_t group_id, int64_t deadline_us,
                      struct tfs_error *error)
{
    if (group_id == TFS_CATALOG_GROUP_ID)
        return locate_masters(mirror, deadline_us, error);
    TFS_TRY(locate_known(mirror, group_id, false, error));
    if (mirror->cut_off)
        return tfs_fail(error, EAGAIN, "no master answers");
    TFS_TRY(tfs_mirror_fetch(mirror, deadline_us, error));
    return locate_known(mirror, group_id, true, error);
}
