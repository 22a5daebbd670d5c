/* A snapshot holds only a version. Each scan takes a tablet's newest layout, so a reader that
 * stalls keeps no memory store, and no compacted block, alive. */
#include "cluster/client/snapshot.h"

#include "cluster/client/route.h"
#include "column/text.h"
#include "engine/scan/scan.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WINDOW_GROWTH = 16
};
#define FIRST_WINDOW_US ((uint64_t)(10 * TFS_MILLISECOND_US))

static int open_commits(const struct tfs_snapshot *snapshot, uint64_t after, uint64_t until,
                        struct tfs_source **out, struct tfs_error *error)
{
    struct tfs_tablet **tablets = calloc(snapshot->count + 1, sizeof(struct tfs_tablet *));
    if (tablets == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < snapshot->count; i++)
        tablets[i] = snapshot->held[i].replica->tablet;
    int code = tfs_tablets_commits(tablets, snapshot->count, after, until, out, error);
    free(tablets);
    return code;
}

static int find_last_commit(const struct tfs_snapshot *snapshot, uint64_t after, uint64_t until,
                            uint64_t *found, struct tfs_error *error)
{
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch;
    int code = open_commits(snapshot, after, until, &source, error);
    while (code == 0 && (code = source->next(source, &batch, error)) == 0 && batch != NULL)
        *found = (uint64_t)batch->vectors[TFS_COMMIT_VERSION].integers[batch->rows - 1];
    tfs_source_destroy(source);
    return code;
}

/* Scans go forward only, so this looks back through ever wider windows. The oldest version is that
 * of a commit too. */
static int lower_to_commit(struct tfs_snapshot *snapshot, struct tfs_error *error)
{
    uint64_t oldest = snapshot->oldest;
    uint64_t found = oldest;
    uint64_t until = snapshot->version;
    for (uint64_t width = FIRST_WINDOW_US; found == oldest && until > oldest;
         width *= WINDOW_GROWTH) {
        uint64_t after = until - TFS_MIN(width, until - oldest);
        TFS_TRY(find_last_commit(snapshot, after, until, &found, error));
        until = after;
    }
    snapshot->version = found;
    return 0;
}

static int refuse_as_too_old(uint64_t oldest, struct tfs_error *error)
{
    struct tfs_buffer time = {0};
    tfs_value_format(&time, (struct tfs_type){.kind = TFS_TIMESTAMPTZ},
                     (union tfs_value){.integer = (int64_t)oldest});
    tfs_error_set(error, ESTALE,
                  "that is outside the table's history, which begins at version %" PRIu64 " (%.*s)",
                  oldest, (int)time.size, time.size > 0 ? time.data : "");
    tfs_buffer_destroy(&time);
    return ESTALE;
}

/* Each tablet is pinned before the version is chosen, or its history might pass that first. */
static int hold_tablets(struct tfs_snapshot *snapshot, size_t count, bool with_past,
                        uint64_t *newest, struct tfs_error *error)
{
    do {
        struct tfs_held_tablet *held = &snapshot->held[snapshot->count];
        TFS_TRY(tfs_client_route(snapshot->client, snapshot->table,
                                 snapshot->first + snapshot->count, &held->replica, error));
        tfs_moment_open(held->replica->tablet, with_past, &held->moment);
        *newest = TFS_MAX(*newest, held->moment.newest);
        snapshot->oldest = TFS_MAX(snapshot->oldest, held->moment.oldest);
    } while (++snapshot->count < count);
    return 0;
}

static int choose_version(struct tfs_snapshot *snapshot, size_t count, uint64_t version,
                          uint64_t since, struct tfs_error *error)
{
    uint64_t newest = 0;
    TFS_TRY(hold_tablets(snapshot, count, version != TFS_LATEST || since != 0, &newest, error));
    snapshot->version = TFS_MIN(version, newest);
    since = since == 0 ? TFS_LATEST : since;
    if (TFS_MIN(since, snapshot->version) < snapshot->oldest)
        return refuse_as_too_old(snapshot->oldest, error);
    /* A tablet on its own has committed that version, so it will use no lower one. */
    for (size_t i = 0; snapshot->table->tablet_count > 1 && i < snapshot->count; i++)
        TFS_TRY(tfs_replica_fence(snapshot->held[i].replica, snapshot->version, error));
    if (snapshot->version < newest)
        TFS_TRY(lower_to_commit(snapshot, error));
    for (size_t i = 0; i < snapshot->count; i++)
        tfs_moment_settle(snapshot->held[i].replica->tablet, &snapshot->held[i].moment,
                          TFS_MIN(since, snapshot->version), snapshot->version);
    return 0;
}

static int take(struct tfs_client *client, const struct tfs_table *table, size_t first,
                size_t count, uint64_t version, uint64_t since, struct tfs_snapshot **out,
                struct tfs_error *error)
{
    struct tfs_snapshot *snapshot =
        calloc(1, sizeof *snapshot + (count + 1) * sizeof snapshot->held[0]);
    if (snapshot == NULL)
        return tfs_no_memory(error);
    snapshot->client = client;
    snapshot->table = tfs_table_retain(table);
    snapshot->first = first;
    int code = choose_version(snapshot, count, version, since, error);
    if (code == 0)
        *out = snapshot;
    else
        tfs_snapshot_destroy(snapshot);
    return code;
}

int tfs_client_snapshot(struct tfs_client *client, const struct tfs_table *table, uint64_t version,
                        uint64_t since, struct tfs_snapshot **out, struct tfs_error *error)
{
    return take(client, table, 0, table->tablet_count, version, since, out, error);
}

int tfs_client_snapshot_tablet(struct tfs_client *client, const struct tfs_table *table,
                               uint64_t tablet_id, struct tfs_snapshot **out,
                               struct tfs_error *error)
{
    for (size_t i = 0; i < table->tablet_count; i++) {
        if (table->tablet_ids[i] == tablet_id)
            return take(client, table, i, 1, TFS_LATEST, 0, out, error);
    }
    return tfs_fail(error, ENOENT, "the table has no tablet %" PRIu64, tablet_id);
}

void tfs_snapshot_destroy(struct tfs_snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    for (size_t i = 0; i < snapshot->count; i++) {
        tfs_moment_close(snapshot->held[i].replica->tablet, &snapshot->held[i].moment);
        tfs_replica_release(snapshot->held[i].replica);
    }
    tfs_table_release(snapshot->table);
    free(snapshot);
}

const struct tfs_table *tfs_snapshot_table(const struct tfs_snapshot *snapshot)
{
    return snapshot->table;
}

uint64_t tfs_snapshot_version(const struct tfs_snapshot *snapshot)
{
    return snapshot->version;
}

int tfs_snapshot_replica(const struct tfs_snapshot *snapshot, uint64_t tablet_id,
                         struct tfs_replica **out, struct tfs_error *error)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        *out = snapshot->held[i].replica;
        if (snapshot->table->tablet_ids[snapshot->first + i] == tablet_id)
            return 0;
    }
    return tfs_fail(error, ENOENT, "the table has no tablet %" PRIu64, tablet_id);
}

int tfs_snapshot_count(struct tfs_snapshot *snapshot, uint64_t *rows, struct tfs_error *error)
{
    int code = 0;
    *rows = 0;
    for (size_t i = 0; code == 0 && i < snapshot->count; i++) {
        const struct tfs_held_tablet *held = &snapshot->held[i];
        uint64_t share = held->moment.rows;
        if (!held->moment.counted) {
            struct tfs_layout *layout = tfs_tablet_layout(held->replica->tablet);
            code = tfs_scan_count(layout, snapshot->version, &share, error);
            tfs_layout_release(layout);
        }
        *rows += share;
    }
    return code;
}

struct tfs_scan_spec tfs_snapshot_bound(const struct tfs_snapshot *snapshot,
                                        const struct tfs_scan_spec *spec)
{
    struct tfs_scan_spec bounded = *spec;
    bounded.version = TFS_MIN(spec->version, snapshot->version);
    return bounded;
}

int tfs_snapshot_plan(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                      const struct tfs_scan_spec *spec, struct tfs_arena *arena,
                      struct tfs_segment **segments, size_t *count, struct tfs_error *error)
{
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_snapshot_replica(snapshot, tablet_id, &replica, error));
    struct tfs_scan_spec bounded = tfs_snapshot_bound(snapshot, spec);
    struct tfs_layout *layout = tfs_tablet_layout(replica->tablet);
    int code = tfs_scan_plan(layout, &bounded, arena, segments, count, error);
    tfs_layout_release(layout);
    for (size_t i = 0; code == 0 && i < *count; i++)
        (*segments)[i].tablet_id = tablet_id;
    return code;
}

int tfs_snapshot_scan(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                      const struct tfs_scan_spec *spec, struct tfs_source **out,
                      struct tfs_error *error)
{
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_snapshot_replica(snapshot, tablet_id, &replica, error));
    struct tfs_scan_spec bounded = tfs_snapshot_bound(snapshot, spec);
    struct tfs_layout *layout = tfs_tablet_layout(replica->tablet);
    int code = tfs_scan_open(layout, &bounded, out, error);
    tfs_layout_release(layout);
    return code;
}

int tfs_snapshot_commits(struct tfs_snapshot *snapshot, uint64_t after, struct tfs_source **out,
                         struct tfs_error *error)
{
    return open_commits(snapshot, TFS_MAX(after, snapshot->oldest), snapshot->version, out, error);
}
