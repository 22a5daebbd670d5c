/* One replica's storage. */
#include "cluster/client/inspect.h"

#include "cluster/client/held.h"
#include "cluster/client/stored.h"

#include <inttypes.h>
#include <stdlib.h>

struct tfs_inspection {
    struct tfs_snapshot *snapshot;
    struct tfs_lease lease;
    struct tfs_replica_info replica;
    struct tfs_tablet_description description;
    struct tfs_arena arena;
};

/* These leases never move, so they are read with no lock. */
static struct tfs_subject subject_of(const struct tfs_lease *lease)
{
    return (struct tfs_subject){.hold_id = lease->hold_id, .server_id = lease->server_id};
}

static int describe(struct tfs_inspection *inspection, size_t index, struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = inspection->snapshot;
    struct tfs_leases *leases = &snapshot->client->leases;
    inspection->lease.hold_id = tfs_leases_new_id(leases);
    struct tfs_question question = {.operation = TFS_READ_INSPECT,
                                    .version = snapshot->version,
                                    .new_hold_id = inspection->lease.hold_id};
    struct tfs_buffer reply = {0};
    struct tfs_cursor answer = {0};
    int code = tfs_snapshot_ask(snapshot, index, &question, &reply, &answer, error);
    if (code == TFS_SPLIT)
        code = tfs_fail(error, EIO,
                        "tablet %" PRIu64 " has split, and the replica that was being read is lost",
                        snapshot->tablet_ids[index]);
    if (code == 0)
        code = tfs_description_decode(&answer, &inspection->arena, &inspection->replica,
                                      &inspection->description, error);
    tfs_buffer_destroy(&reply);
    TFS_TRY(code);
    return tfs_lease_place(leases, &inspection->lease, inspection->replica.server_id, error);
}

int tfs_snapshot_inspect(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                         struct tfs_inspection **out, struct tfs_error *error)
{
    size_t index = 0;
    TFS_TRY(tfs_snapshot_find(snapshot, tablet_id, &index, error));
    struct tfs_inspection *inspection = calloc(1, sizeof *inspection);
    if (inspection == NULL)
        return tfs_no_memory(error);
    inspection->snapshot = snapshot;
    int code = describe(inspection, index, error);
    if (code == 0)
        *out = inspection;
    else
        tfs_inspection_destroy(inspection);
    return code;
}

void tfs_inspection_destroy(struct tfs_inspection *inspection)
{
    if (inspection == NULL)
        return;
    tfs_leases_end(&inspection->snapshot->client->leases, &inspection->lease, 1);
    tfs_arena_destroy(&inspection->arena);
    free(inspection);
}

const struct tfs_tablet_description *tfs_inspection_tablet(const struct tfs_inspection *inspection)
{
    return &inspection->description;
}

struct tfs_replica_info tfs_inspection_replica(const struct tfs_inspection *inspection)
{
    return inspection->replica;
}

static int ask_for_page(struct tfs_page_origin *origin, const struct tfs_question *question,
                        struct tfs_buffer *reply, struct tfs_cursor *answer,
                        struct tfs_error *error)
{
    const struct tfs_inspection *inspection = origin->owner;
    struct tfs_subject subject = subject_of(&inspection->lease);
    struct tfs_question of_rowset = *question;
    of_rowset.item = origin->item;
    return tfs_no_other_server(
        tfs_client_ask(inspection->snapshot->client, &of_rowset, &subject, reply, answer, error),
        error);
}

int tfs_inspection_scan(struct tfs_inspection *inspection, uint64_t rowset_id,
                        const struct tfs_scan_spec *spec, struct tfs_source **out,
                        struct tfs_error *error)
{
    struct tfs_scan_spec bounded = tfs_snapshot_bound(inspection->snapshot, spec);
    const struct tfs_lease *lease = &inspection->lease;
    struct tfs_reads *own = tfs_client_own_reads(inspection->snapshot->client, lease->server_id);
    if (own != NULL)
        return tfs_reads_scan(own, lease->hold_id, rowset_id, &bounded, out, error);
    return tfs_page_source_create(
        (struct tfs_page_origin){ask_for_page, inspection, .item = rowset_id}, &bounded, out,
        error);
}

int tfs_inspection_deltamem(struct tfs_inspection *inspection, uint64_t rowset_id,
                            struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_question question = {.operation = TFS_READ_DELTAMEM,
                                    .version = inspection->description.version,
                                    .item = rowset_id};
    struct tfs_subject subject = subject_of(&inspection->lease);
    return tfs_client_ask_text(inspection->snapshot->client, &question, &subject, out, error);
}

int tfs_inspection_log(struct tfs_inspection *inspection, struct tfs_buffer *out,
                       struct tfs_error *error)
{
    struct tfs_question question = {.operation = TFS_READ_LOG};
    struct tfs_subject subject = subject_of(&inspection->lease);
    return tfs_client_ask_text(inspection->snapshot->client, &question, &subject, out, error);
}

int tfs_inspection_open_part(struct tfs_inspection *inspection,
                             const struct tfs_part_description *part, struct tfs_stored **out,
                             struct tfs_error *error)
{
    struct tfs_stored_origin origin = {inspection->description.id, part->place.length};
    struct tfs_question question = {.operation = TFS_READ_PART, .item = part->place.id};
    return tfs_stored_open(inspection->snapshot->client, origin, question,
                           subject_of(&inspection->lease), out, error);
}
