/* How a tablet and a server are stored just now: for the inspection tree, and for rows.parquet. */
#pragma once

#include "cluster/client/snapshot.h"

/* One tablet's rowsets and memory stores, held still. It keeps those in memory, so do not idle.
 * Calls are safe from any thread. What is made from it must be destroyed first, but for blocks.
 * It is one replica's, so if that server is lost, it and its blocks fail with EIO. */
struct tfs_inspection;

/* It reads no data. Its scans are as of the snapshot's version. */
int tfs_snapshot_inspect(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                         struct tfs_inspection **out, struct tfs_error *error);
void tfs_inspection_destroy(struct tfs_inspection *inspection);

const struct tfs_tablet_description *tfs_inspection_tablet(const struct tfs_inspection *inspection);
struct tfs_replica_info tfs_inspection_replica(const struct tfs_inspection *inspection);

/* The rows of one rowset with its deltas applied, or with TFS_MEMROWSET_ID those in memory. Taken
 * together, these are the tablet's rows. */
int tfs_inspection_scan(struct tfs_inspection *inspection, uint64_t rowset_id,
                        const struct tfs_scan_spec *spec, struct tfs_source **out,
                        struct tfs_error *error);

/* Appends a rowset's unflushed changes as CSV: row,version,operation,column,value. */
int tfs_inspection_deltamem(struct tfs_inspection *inspection, uint64_t rowset_id,
                            struct tfs_buffer *out, struct tfs_error *error);

/* Appends the tablet's log since its last flush as CSV: index,term,kind,version,bytes. */
int tfs_inspection_log(struct tfs_inspection *inspection, struct tfs_buffer *out,
                       struct tfs_error *error);

/* Moves to another replica, for later inspections. False if the tablet has none. */
bool tfs_snapshot_shun(struct tfs_snapshot *snapshot, uint64_t tablet_id);

/* Stored bytes, which stay until it is closed. Safe from any thread. */
struct tfs_stored;

int tfs_inspection_open_part(struct tfs_inspection *inspection,
                             const struct tfs_part_description *part, struct tfs_stored **out,
                             struct tfs_error *error);
/* Describes the part's first chunk, which lies at `offset` in it. */
int tfs_stored_chunk(struct tfs_stored *stored, struct tfs_parquet_chunk *chunk, uint64_t *offset,
                     struct tfs_error *error);
/* Each page that the range touches is verified, each time. If that fails, or the server is lost, it
 * goes on from another replica that has the same bytes. */
int tfs_stored_read(struct tfs_stored *stored, uint64_t offset, void *data, size_t size,
                    struct tfs_error *error);
/* False if the server that it was opened on no longer gives a byte of it. */
bool tfs_stored_answers(struct tfs_stored *stored);
void tfs_stored_close(struct tfs_stored *stored);

/* A server's containers, by ascending number, in `arena`. */
int tfs_client_containers(struct tfs_client *client, uint64_t server_id, struct tfs_arena *arena,
                          struct tfs_container_info **containers, size_t *count,
                          struct tfs_error *error);
/* Reads from N.data, within the size that was listed. ENOENT once the container is gone. */
int tfs_client_read_container(struct tfs_client *client, uint64_t server_id, uint64_t container,
                              uint64_t offset, void *data, size_t size, struct tfs_error *error);
/* Appends N.metadata as CSV: block,state,offset,length,table,tablet,rowset,part. */
int tfs_client_describe_container(struct tfs_client *client, uint64_t server_id, uint64_t container,
                                  struct tfs_buffer *out, struct tfs_error *error);
