/* A snapshot holds only a version. Each scan takes the tablet's newest layout, so a reader that
 * stalls keeps no memory store, and no compacted block, alive. */
#include "cluster/client/snapshot.h"

#include "cluster/client/route.h"
#include "engine/scan/scan.h"

#include <inttypes.h>
#include <stdlib.h>

int tfs_client_snapshot(struct tfs_client *client, const struct tfs_table *table, uint64_t version,
                        uint64_t since, struct tfs_snapshot **out, struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (snapshot == NULL)
        return tfs_no_memory(error);
    int code = tfs_client_route(client, table, &snapshot->replica, error);
    if (code == 0)
        code = tfs_moment_open(snapshot->replica->tablet, version, since, &snapshot->moment, error);
    if (code != 0) {
        tfs_replica_release(snapshot->replica);
        free(snapshot);
        return code;
    }
    snapshot->client = client;
    snapshot->table = tfs_table_retain(table);
    *out = snapshot;
    return 0;
}

void tfs_snapshot_destroy(struct tfs_snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    tfs_moment_close(snapshot->replica->tablet, &snapshot->moment);
    tfs_replica_release(snapshot->replica);
    tfs_table_release(snapshot->table);
    free(snapshot);
}

const struct tfs_table *tfs_snapshot_table(const struct tfs_snapshot *snapshot)
{
    return snapshot->table;
}

uint64_t tfs_snapshot_version(const struct tfs_snapshot *snapshot)
{
    return snapshot->moment.version;
}

int tfs_snapshot_check_tablet(const struct tfs_snapshot *snapshot, uint64_t tablet_id,
                              struct tfs_error *error)
{
    if (tablet_id != snapshot->replica->id)
        return tfs_fail(error, ENOENT, "the table has no tablet %" PRIu64, tablet_id);
    return 0;
}

int tfs_snapshot_count(struct tfs_snapshot *snapshot, uint64_t *rows, struct tfs_error *error)
{
    *rows = snapshot->moment.rows;
    if (snapshot->moment.counted)
        return 0;
    struct tfs_layout *layout = tfs_tablet_layout(snapshot->replica->tablet);
    int code = tfs_scan_count(layout, snapshot->moment.version, rows, error);
    tfs_layout_release(layout);
    return code;
}

struct tfs_scan_spec tfs_snapshot_bound(const struct tfs_snapshot *snapshot,
                                        const struct tfs_scan_spec *spec)
{
    struct tfs_scan_spec bounded = *spec;
    bounded.version = TFS_MIN(spec->version, snapshot->moment.version);
    return bounded;
}

int tfs_snapshot_plan(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                      const struct tfs_scan_spec *spec, struct tfs_arena *arena,
                      struct tfs_segment **segments, size_t *count, struct tfs_error *error)
{
    TFS_TRY(tfs_snapshot_check_tablet(snapshot, tablet_id, error));
    struct tfs_scan_spec bounded = tfs_snapshot_bound(snapshot, spec);
    struct tfs_layout *layout = tfs_tablet_layout(snapshot->replica->tablet);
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
    TFS_TRY(tfs_snapshot_check_tablet(snapshot, tablet_id, error));
    struct tfs_scan_spec bounded = tfs_snapshot_bound(snapshot, spec);
    struct tfs_layout *layout = tfs_tablet_layout(snapshot->replica->tablet);
    int code = tfs_scan_open(layout, &bounded, out, error);
    tfs_layout_release(layout);
    return code;
}

int tfs_snapshot_commits(struct tfs_snapshot *snapshot, uint64_t after, struct tfs_source **out,
                         struct tfs_error *error)
{
    const struct tfs_moment *moment = &snapshot->moment;
    return tfs_tablet_commits(snapshot->replica->tablet, TFS_MAX(after, moment->oldest),
                              moment->version, out, error);
}
