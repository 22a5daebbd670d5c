/* The inside of a snapshot. Private to this folder. */
#pragma once

#include "cluster/client/ask.h"
#include "cluster/client/leases.h"
#include "cluster/client/snapshot.h"

struct tfs_held_tablet {
    uint64_t tablet_id;
    size_t position; /* in the snapshot's table */
    struct tfs_standing standing;
    /* If its pin was lost after it split: the same version of the tablets that now have its keys.
     * It is set once, with `moving`. */
    struct tfs_snapshot *_Atomic heirs;
};

struct tfs_snapshot {
    struct tfs_client *client;
    const struct tfs_table *table;
    uint64_t version;
    uint64_t since;            /* or TFS_LATEST */
    uint64_t oldest;           /* that every tablet could be read at when it was taken */
    uint64_t time_us;          /* at which TTLs are judged */
    struct tfs_monitor moving; /* held while a pin moves to another replica */
    size_t count;
    uint64_t *tablet_ids;
    struct tfs_lease *leases; /* one for each tablet */
    struct tfs_held_tablet held[];
};

/* For `heirs`. */
int tfs_snapshot_of_heirs(const struct tfs_snapshot *snapshot, size_t index,
                          struct tfs_snapshot **out, struct tfs_error *error);

/* ENOENT unless the snapshot holds the tablet. */
int tfs_snapshot_find(const struct tfs_snapshot *snapshot, uint64_t tablet_id, size_t *index,
                      struct tfs_error *error);
/* A tablet's hold, and where it is now. */
struct tfs_subject tfs_snapshot_subject(const struct tfs_snapshot *snapshot, size_t index);

/* As tfs_client_ask. If the replica is lost or damaged, it pins the version on another and asks
 * that. TFS_SPLIT says to ask the tablet's `heirs` instead. */
int tfs_snapshot_ask(struct tfs_snapshot *snapshot, size_t index,
                     const struct tfs_question *question, struct tfs_buffer *reply,
                     struct tfs_cursor *answer, struct tfs_error *error);
/* The same for every tablet for which `wanted` is NULL or true, with a request to each server. */
int tfs_snapshot_poll(struct tfs_snapshot *snapshot, const struct tfs_question *question,
                      bool (*wanted)(const struct tfs_held_tablet *), tfs_answer_taker *take,
                      void *context, struct tfs_error *error);

/* The spec, with its version no later than the snapshot's, and by default its schema. */
struct tfs_scan_spec tfs_snapshot_bound(const struct tfs_snapshot *snapshot,
                                        const struct tfs_scan_spec *spec);

/* Where a scan's pages come from. */
struct tfs_page_origin {
    int (*ask)(struct tfs_page_origin *origin, const struct tfs_question *question,
               struct tfs_buffer *reply, struct tfs_cursor *answer, struct tfs_error *error);
    void *owner;
    uint64_t item; /* the tablet's index in a snapshot, or the rowset of an inspection */
    /* `ask` may set it: where the scan goes on if this page says that it ends */
    struct tfs_slice sequel;
};

/* A source that holds one page at a time, and asks for the first at the first `next`. */
int tfs_page_source_create(struct tfs_page_origin origin, const struct tfs_scan_spec *spec,
                           struct tfs_source **out, struct tfs_error *error);
