#include "fs/write/backlog.h"

#include <stdlib.h>

#define REPLAY_BYTES TFS_MIB

/* The start of a batch is never put aside, since it has the header and fixes the batch's place in
 * the order of `_row`. It is just too long for a small batch, which would reserve its keys. */
static int seek_seat(struct tfs_backlog *backlog, struct tfs_load *load, struct tfs_slice *bytes,
                     struct tfs_error *error)
{
    struct tfs_seats *seats = load->options.seats;
    backlog->seated = tfs_seats_take(seats, false);
    if (backlog->seated)
        return 0;
    size_t start = TFS_SMALL_BATCH_BYTES + 1 - load->batch.bytes;
    TFS_TRY(tfs_load_write(load, (struct tfs_slice){bytes->data, start}, error));
    *bytes = (struct tfs_slice){bytes->data + start, bytes->size - start};
    if (!tfs_loader_header_decided(&load->header) && load->batch.inference == NULL) {
        backlog->seated = tfs_seats_take(seats, true);
        return 0;
    }
    return tfs_file_open(seats->runtime->env, seats->runtime->scratch_directory, TFS_OPEN_SCRATCH,
                         &backlog->file, error);
}

int tfs_backlog_write(struct tfs_backlog *backlog, struct tfs_load *load, struct tfs_slice bytes,
                      struct tfs_error *error)
{
    bool needs_seat = load->options.seats != NULL && !backlog->seated &&
                      load->batch.bytes + bytes.size > TFS_SMALL_BATCH_BYTES;
    if (needs_seat && backlog->file == NULL)
        TFS_TRY(seek_seat(backlog, load, &bytes, error));
    if (backlog->file == NULL)
        return tfs_load_write(load, bytes, error);
    TFS_TRY(tfs_file_write(backlog->file, backlog->bytes, bytes.data, bytes.size, error));
    backlog->bytes += bytes.size;
    return 0;
}

static int replay(struct tfs_backlog *backlog, struct tfs_load *load, struct tfs_error *error)
{
    char *piece = malloc(REPLAY_BYTES + TFS_SLACK_BYTES);
    int code = piece == NULL ? tfs_no_memory(error) : 0;
    for (uint64_t offset = 0; code == 0 && offset < backlog->bytes; offset += REPLAY_BYTES) {
        size_t size = TFS_MIN(REPLAY_BYTES, backlog->bytes - offset);
        tfs_turn_renew(&backlog->turn);
        code = tfs_file_read(backlog->file, offset, piece, size, error);
        if (code == 0)
            code = tfs_load_write(load, (struct tfs_slice){piece, size}, error);
    }
    free(piece);
    return code;
}

int tfs_backlog_clear(struct tfs_backlog *backlog, struct tfs_load *load, bool more,
                      struct tfs_error *error)
{
    struct tfs_seats *seats = load->options.seats;
    if (backlog->file == NULL)
        return 0;
    backlog->turn = tfs_turn_take(&seats->turns);
    int code = replay(backlog, load, error);
    tfs_file_close(backlog->file);
    backlog->file = NULL;
    if (more) {
        tfs_turn_end(&backlog->turn);
        backlog->seated = tfs_seats_take(seats, true);
    }
    return code;
}

void tfs_backlog_end(struct tfs_backlog *backlog, const struct tfs_load *load)
{
    tfs_file_close(backlog->file);
    tfs_turn_end(&backlog->turn);
    if (backlog->seated)
        tfs_seats_leave(load->options.seats);
    *backlog = (struct tfs_backlog){0};
}
