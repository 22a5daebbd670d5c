/* The bytes of one stored part. Replicas that loaded, flushed or copied the same rows have blocks
 * with the same bytes, so a part that fails goes on from such a twin. */
#include "cluster/client/stored.h"

#include <stdlib.h>

struct tfs_stored {
    struct tfs_client *client;
    struct tfs_stored_origin origin;
    struct tfs_lease lease; /* it never moves, so it is read with no lock */
    size_t failures;        /* of the parts that it stands in for */
    _Atomic(struct tfs_stored *) twin;
    struct tfs_part_chunk part;
    size_t answer_bytes;
    char answer[]; /* which `part` points into */
};

static int keep(struct tfs_client *client, struct tfs_stored_origin origin, struct tfs_subject hold,
                struct tfs_slice answer, struct tfs_stored **out, struct tfs_error *error)
{
    struct tfs_stored *stored = calloc(1, sizeof *stored + answer.size);
    if (stored == NULL)
        return tfs_no_memory(error);
    stored->client = client;
    stored->origin = origin;
    stored->lease.hold_id = hold.hold_id;
    stored->answer_bytes = answer.size;
    memcpy(stored->answer, answer.data, answer.size);
    struct tfs_cursor cursor = tfs_cursor_of((struct tfs_slice){stored->answer, answer.size});
    tfs_part_chunk_decode(&cursor, &stored->part);
    int code = tfs_lease_place(&client->leases, &stored->lease, hold.server_id, error);
    if (code == 0)
        code = tfs_cursor_check(&cursor, "a server's answer", error);
    if (code == 0)
        *out = stored;
    else
        tfs_stored_close(stored);
    return code;
}

int tfs_stored_open(struct tfs_client *client, struct tfs_stored_origin origin,
                    struct tfs_question question, struct tfs_subject subject,
                    struct tfs_stored **out, struct tfs_error *error)
{
    struct tfs_buffer answer = {0};
    question.new_hold_id = tfs_leases_new_id(&client->leases);
    int code = tfs_client_ask_text(client, &question, &subject, &answer, error);
    subject.hold_id = question.new_hold_id;
    if (code == 0)
        code = keep(client, origin, subject, tfs_buffer_slice(&answer), out, error);
    tfs_buffer_destroy(&answer);
    return code;
}

int tfs_stored_chunk(struct tfs_stored *stored, struct tfs_parquet_chunk *chunk, uint64_t *offset,
                     struct tfs_error *error)
{
    const struct tfs_part_chunk *part = &stored->part;
    if (part->damaged)
        return tfs_fail(error, EIO, "%.*s", (int)part->cause.size, part->cause.data);
    *chunk = part->chunk;
    *offset = part->offset;
    return 0;
}

/* Leaves the part with no twin if that server has none. */
static void ask_for_twin(struct tfs_stored *stored, uint64_t server_id)
{
    struct tfs_question question = {.operation = TFS_READ_TWIN,
                                    .item = stored->part.chunk.crc,
                                    .offset = stored->origin.length};
    struct tfs_subject subject = {.tablet_id = stored->origin.tablet_id, .server_id = server_id};
    struct tfs_stored *twin = NULL;
    struct tfs_stored *none = NULL;
    struct tfs_error ignored;
    tfs_stored_open(stored->client, stored->origin, question, subject, &twin, &ignored);
    if (twin == NULL)
        return;
    twin->failures = stored->failures + 1;
    bool same = twin->answer_bytes == stored->answer_bytes &&
                memcmp(twin->answer, stored->answer, stored->answer_bytes) == 0;
    if (!same || !atomic_compare_exchange_strong(&stored->twin, &none, twin))
        tfs_stored_close(twin);
}

static void find_twin(struct tfs_stored *stored)
{
    struct tfs_members members =
        tfs_router_members(stored->client->router, stored->origin.tablet_id);
    if (stored->part.damaged || stored->failures == TFS_MAX_MEMBERS)
        return;
    for (size_t i = 0; stored->twin == NULL && i < members.count; i++)
        if (members.ids[i] != stored->lease.server_id)
            ask_for_twin(stored, members.ids[i]);
}

static int read_own(struct tfs_stored *stored, uint64_t offset, void *data, size_t size,
                    struct tfs_error *error)
{
    struct tfs_subject subject = {.hold_id = stored->lease.hold_id,
                                  .server_id = stored->lease.server_id};
    struct tfs_reads *own = tfs_client_own_reads(stored->client, subject.server_id);
    if (own != NULL)
        return tfs_reads_bytes(own, subject.hold_id, offset, data, size, error);
    struct tfs_question question = {.operation = TFS_READ_BYTES, .offset = offset};
    return tfs_client_ask_bytes(stored->client, question, &subject, data, size, error);
}

int tfs_stored_read(struct tfs_stored *stored, uint64_t offset, void *data, size_t size,
                    struct tfs_error *error)
{
    int code = EIO;
    for (; code == EIO && stored != NULL; stored = stored->twin)
        if (stored->twin == NULL && (code = read_own(stored, offset, data, size, error)) == EIO)
            find_twin(stored);
    return code;
}

bool tfs_stored_answers(struct tfs_stored *stored)
{
    char byte;
    struct tfs_error ignored;
    return stored->twin == NULL && read_own(stored, 0, &byte, 1, &ignored) == 0;
}

void tfs_stored_close(struct tfs_stored *stored)
{
    for (struct tfs_stored *twin; stored != NULL; stored = twin) {
        twin = stored->twin;
        tfs_leases_end(&stored->client->leases, &stored->lease, 1);
        free(stored);
    }
}
