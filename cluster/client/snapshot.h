/* A table as of one version, which stays readable until the snapshot is destroyed. Calls are safe
 * from any thread. What is made from a snapshot must be destroyed before it. */
#pragma once

#include "cluster/client/client.h"
#include "cluster/read/protocol.h"

struct tfs_snapshot;

/* The table must have a schema. `version` is TFS_LATEST, or any version or time in microseconds;
 * one in the future is the latest. `since` is 0, or a version from which changes will be read. If
 * either lies before the table's history it fails with ESTALE, naming the oldest that there is, and
 * so it does for a `since` before a range was dropped. ECANCELED if the table had a later schema at
 * that version than `table` has. */
int tfs_client_snapshot(struct tfs_client *client, const struct tfs_table *table, uint64_t version,
                        uint64_t since, struct tfs_snapshot **out, struct tfs_error *error);
/* The same for some of its tablets, each named once. It costs nothing for the others, and its
 * version is no later than the last commit to these. With none, it is of the first. */
int tfs_client_snapshot_some(struct tfs_client *client, const struct tfs_table *table,
                             const uint64_t *tablet_ids, size_t count, uint64_t version,
                             uint64_t since, struct tfs_snapshot **out, struct tfs_error *error);
/* Of all its tablets, on their leaders. It may lie before the table's history, as far back as other
 * snapshots are holding there; but the heir of a split holds nothing for those. */
int tfs_client_snapshot_held(struct tfs_client *client, const struct tfs_table *table,
                             uint64_t version, uint64_t since, struct tfs_snapshot **out,
                             struct tfs_error *error);
/* The latest of one tablet alone, on its leader even if the client reads from followers. */
int tfs_client_snapshot_tablet(struct tfs_client *client, const struct tfs_table *table,
                               uint64_t tablet_id, struct tfs_snapshot **out,
                               struct tfs_error *error);
void tfs_snapshot_destroy(struct tfs_snapshot *snapshot);

/* The table that it was given, but with the splits that had happened by then. */
const struct tfs_table *tfs_snapshot_table(const struct tfs_snapshot *snapshot);
/* The ids of its tablets, in order: those that it was asked for, and their heirs. */
const uint64_t *tfs_snapshot_tablets(const struct tfs_snapshot *snapshot, size_t *count);
/* Of one of those. Equal versions of a tablet hold equal rows only within one epoch. */
uint64_t tfs_snapshot_epoch(const struct tfs_snapshot *snapshot, uint64_t tablet_id);
/* Of the last commit that it sees.  */
uint64_t tfs_snapshot_version(const struct tfs_snapshot *snapshot);

/* Changes whenever cells that it would have shown may have expired; 0 for a table with no TTL. Two
 * snapshots of one version hold the same cells only if this is equal too. */
uint64_t tfs_snapshot_time(const struct tfs_snapshot *snapshot);

/* The oldest version that could be read when it was taken. */
uint64_t tfs_snapshot_oldest(const struct tfs_snapshot *snapshot);

int tfs_snapshot_count(struct tfs_snapshot *snapshot, uint64_t *rows, struct tfs_error *error);

/* In a spec below, `version` is at most the snapshot's, and neither it nor a `since` lies before
 * the snapshot's `since` (or its version, if it has none). The spec is copied. */

/* The rows of all its tablets that the spec would give, but for its limit. */
int tfs_snapshot_count_matching(struct tfs_snapshot *snapshot, const struct tfs_scan_spec *spec,
                                uint64_t *rows, struct tfs_error *error);

/* Cuts a scan of one tablet into segments, in key order, that live in `arena`. It reads no rows. */
int tfs_snapshot_plan(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                      const struct tfs_scan_spec *spec, struct tfs_arena *arena,
                      struct tfs_segment **segments, size_t *count, struct tfs_error *error);

/* Cheap enough to call for each segment. An open source holds memory stores, so do not idle. If
 * the tablet's server is lost, it goes on from another replica. */
int tfs_snapshot_scan(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                      const struct tfs_scan_spec *spec, struct tfs_source **out,
                      struct tfs_error *error);

/* The commits that the snapshot sees, oldest first: those after version `after` and in history.
 * The vectors are TFS_COMMIT_VERSION and its fellows. */
int tfs_snapshot_commits(struct tfs_snapshot *snapshot, uint64_t after, struct tfs_source **out,
                         struct tfs_error *error);

/* The latest row whose key is the spec's range, which must be in a partition, or NULL, in one
 * request and with no snapshot. The spec's versions are ignored. `version` is set to that of the
 * tablet's last commit. The caller destroys the batch. Of a wide table it gives all the cells in
 * the range, which lies within one row, or E2BIG if there are several and they pass 4 MiB. */
int tfs_client_read_row(struct tfs_client *client, const struct tfs_table *table,
                        const struct tfs_scan_spec *spec, struct tfs_batch **out, uint64_t *version,
                        struct tfs_error *error);
