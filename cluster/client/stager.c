#include "cluster/client/stager.h"

#include "cluster/client/keeper.h"
#include "engine/bulk/piece.h"

#include <stdlib.h>
#include <utlist.h>

/* Half of what a server queues for a lane, so that small batches still get in. */
#define WINDOW_BYTES (8 * TFS_MIB)

struct tfs_parcel {
    struct tfs_task task;
    const struct tfs_party *party;
    uint64_t tablet_id;
    struct tfs_buffer piece;
    int code;
    struct tfs_error error;
    struct tfs_parcel *prev, *next;
};

static void deliver(struct tfs_task *task)
{
    struct tfs_parcel *parcel = TFS_CONTAINER(task, struct tfs_parcel, task);
    struct tfs_client *client = parcel->party->client;
    struct tfs_write_request request = {
        .step = TFS_STEP_STAGE,
        .tablet_id = parcel->tablet_id,
        .command = {.kind = TFS_COMMAND_COMMIT,
                    .batch_id = parcel->party->request.command.batch_id,
                    .batch = tfs_buffer_slice(&parcel->piece)}};
    struct tfs_write_answer answer;
    parcel->code = tfs_buffer_check(&parcel->piece, &parcel->error);
    if (parcel->code == 0)
        parcel->code = tfs_write_ask(client->runtime, client->router, &request,
                                     parcel->party->patience_us, &answer, &parcel->error);
}

static size_t parcel_bytes(const struct tfs_parcel *parcel)
{
    return sizeof *parcel + parcel->piece.size;
}

static int retire(struct tfs_parcel *parcel, struct tfs_error *error)
{
    int code = parcel->code;
    if (code != 0)
        *error = parcel->error;
    tfs_buffer_destroy(&parcel->piece);
    free(parcel);
    return code;
}

/* NULL unless more than `limit_bytes` are on their way. */
static struct tfs_parcel *take_oldest(struct tfs_stager *stager, size_t limit_bytes)
{
    tfs_lock(&stager->monitor);
    struct tfs_parcel *parcel = stager->bytes > limit_bytes ? stager->parcels : NULL;
    if (parcel != NULL) {
        DL_DELETE(stager->parcels, parcel);
        stager->bytes -= parcel_bytes(parcel);
    }
    tfs_unlock(&stager->monitor);
    return parcel;
}

static struct tfs_tasks *callers(const struct tfs_stager *stager)
{
    return tfs_keeper_callers(stager->party->client->keeper);
}

static int drain(struct tfs_stager *stager, size_t limit_bytes, struct tfs_error *error)
{
    for (struct tfs_parcel *parcel; (parcel = take_oldest(stager, limit_bytes)) != NULL;) {
        tfs_task_wait(callers(stager), &parcel->task);
        TFS_TRY(retire(parcel, error));
    }
    return 0;
}

static int post(struct tfs_stager *stager, struct tfs_parcel *parcel, struct tfs_error *error)
{
    /* The node in this process waits for nobody, and the bytes are in this core's cache. */
    if (stager->party->client->node != NULL) {
        deliver(&parcel->task);
        return retire(parcel, error);
    }
    tfs_task_submit(callers(stager), &parcel->task);
    tfs_lock(&stager->monitor);
    DL_APPEND(stager->parcels, parcel);
    stager->bytes += parcel_bytes(parcel);
    tfs_unlock(&stager->monitor);
    return drain(stager, WINDOW_BYTES, error);
}

/* Takes the piece, even on failure. */
static int send_piece(struct tfs_stager *stager, struct tfs_share *share, struct tfs_buffer piece,
                      struct tfs_error *error)
{
    struct tfs_parcel *parcel = calloc(1, sizeof *parcel);
    if (parcel == NULL) {
        tfs_buffer_destroy(&piece);
        return tfs_no_memory(error);
    }
    parcel->task.run = deliver;
    parcel->party = stager->party;
    parcel->tablet_id = share->tablet_id;
    parcel->piece = piece;
    share->pieces++;
    return post(stager, parcel, error);
}

int tfs_stager_send(struct tfs_stager *stager, struct tfs_share *share,
                    const struct tfs_rowset_image *image, uint64_t number,
                    enum tfs_operation operation, struct tfs_error *error)
{
    for (size_t i = 0, count = tfs_image_piece_count(image); i < count; i++) {
        struct tfs_buffer piece = {0};
        tfs_image_piece_encode(&piece, image, number, operation, i);
        TFS_TRY(send_piece(stager, share, piece, error));
    }
    return 0;
}

int tfs_stager_pass_on(struct tfs_stager *stager, struct tfs_share *share, struct tfs_slice piece,
                       struct tfs_error *error)
{
    struct tfs_buffer copy = {0};
    tfs_buffer_put(&copy, piece.data, piece.size);
    return send_piece(stager, share, copy, error);
}

int tfs_stager_finish(struct tfs_stager *stager, struct tfs_error *error)
{
    return drain(stager, 0, error);
}

void tfs_stager_cancel(struct tfs_stager *stager)
{
    struct tfs_error ignored;
    for (struct tfs_parcel *parcel; (parcel = take_oldest(stager, 0)) != NULL;) {
        tfs_task_cancel(callers(stager), &parcel->task);
        retire(parcel, &ignored);
    }
}
