#include "cluster/commit/message.h"

#include "base/monitor.h"

#include <inttypes.h>

/* The least time between two requests of a batch that is told to ask again. */
#define FIRST_PACE_US (4 * TFS_MILLISECOND_US)
#define SLOWEST_PACE_US (64 * TFS_MILLISECOND_US)

void tfs_write_request_encode(struct tfs_buffer *out, const struct tfs_write_request *request)
{
    tfs_buffer_put_u8(out, (uint8_t)request->step);
    tfs_buffer_put_varint(out, request->tablet_id);
    tfs_buffer_put_u8(out, (uint8_t)request->claim);
    tfs_buffer_put_u8(out, request->whole);
    tfs_buffer_put_u8(out, (uint8_t)request->condition);
    tfs_buffer_put_slice(out, request->filter);
    tfs_command_encode(out, &request->command, NULL);
}

int tfs_write_request_decode(struct tfs_slice body, struct tfs_write_request *request,
                             struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(body);
    request->step = tfs_cursor_u8(&cursor);
    request->tablet_id = tfs_cursor_varint(&cursor);
    request->claim = tfs_cursor_u8(&cursor);
    request->whole = tfs_cursor_u8(&cursor) != 0;
    request->condition = tfs_cursor_u8(&cursor);
    request->filter = tfs_cursor_slice(&cursor);
    request->piece = NULL;
    if (cursor.failed || request->step < TFS_STEP_CHECK || request->step >= TFS_STEPS_END ||
        request->claim > TFS_CLAIM_INSIST || request->condition > TFS_CONDITION_MATCH_OR_NEW ||
        tfs_command_decode(tfs_cursor_bytes(&cursor, cursor.left), &request->command, error) != 0 ||
        request->command.kind > TFS_COMMAND_COMMIT)
        return tfs_fail(error, EPROTO, "a request to write is malformed");
    return 0;
}

void tfs_write_answer_encode(struct tfs_buffer *out, const struct tfs_write_answer *answer)
{
    tfs_buffer_put_u8(out, (uint8_t)answer->progress);
    tfs_buffer_put_varint(out, answer->version);
    tfs_buffer_put_varint(out, answer->clock);
    tfs_buffer_put_varint(out, answer->rows);
    tfs_buffer_put_varint(out, answer->skipped);
}

static int decode_answer(struct tfs_slice reply, struct tfs_write_answer *answer,
                         struct tfs_buffer *piece, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(reply);
    answer->progress = tfs_cursor_u8(&cursor);
    answer->version = tfs_cursor_varint(&cursor);
    answer->clock = tfs_cursor_varint(&cursor);
    answer->rows = tfs_cursor_varint(&cursor);
    answer->skipped = tfs_cursor_varint(&cursor);
    cursor.failed |= answer->progress > TFS_PROGRESS_LOST;
    if (piece != NULL) {
        struct tfs_slice rest = tfs_cursor_bytes(&cursor, cursor.left);
        piece->size = 0;
        tfs_buffer_put(piece, rest.data, rest.size);
        TFS_TRY(tfs_buffer_check(piece, error));
    }
    return tfs_cursor_check(&cursor, "the answer to a write", error);
}

static int ask_once(struct tfs_router *router, const struct tfs_write_request *request,
                    struct tfs_request *call, struct tfs_write_answer *answer,
                    struct tfs_error *error)
{
    uint64_t tablet_id = request->tablet_id;
    int code = tfs_router_ask_group(router, tablet_id, call, error);
    if (code == 0)
        code = decode_answer(tfs_buffer_slice(&call->reply), answer, request->piece, error);
    answer->in_doubt |= call->in_doubt || code == ENOLINK || code == EIO;
    if (code == 0 && answer->progress == TFS_PROGRESS_STALLED)
        return tfs_fail(error, ETIMEDOUT,
                        "no majority answered in time: tablet %" PRIu64
                        " waits for one, or for a rival batch that does",
                        tablet_id);
    if (code != ENOLINK)
        return code;
    error->code = ETIMEDOUT;
    return tfs_context(error, "no majority answered in time");
}

/* A writer in the leader's process has no lease that could end, so only these free its keys. */
static bool lets_go(enum tfs_write_step step)
{
    return step == TFS_STEP_RELEASE || step == TFS_STEP_END || step == TFS_STEP_ABANDON;
}

int tfs_write_ask(struct tfs_runtime *runtime, struct tfs_router *router,
                  const struct tfs_write_request *request, int64_t patience_us,
                  struct tfs_write_answer *answer, struct tfs_error *error)
{
    struct tfs_buffer body = {0};
    struct tfs_request call = {.service = TFS_SERVICE_WRITE, .lane = TFS_LANE_BULK, .body = &body};
    tfs_write_request_encode(&body, request);
    *answer = (struct tfs_write_answer){0};
    int64_t now_us = tfs_monotonic_us(runtime);
    if (patience_us == 0)
        patience_us = tfs_router_deadline(router) - now_us;
    int code;
    for (int64_t give_up_us = now_us + patience_us, pace_us = FIRST_PACE_US;;
         pace_us = TFS_MIN(2 * pace_us, SLOWEST_PACE_US)) {
        int64_t next_us = now_us + pace_us;
        /* A long job outlasts its call. The next finds it at work, and that counts as progress. */
        call.deadline_us = TFS_MIN(give_up_us, now_us + patience_us / 2);
        code = ask_once(router, request, &call, answer, error);
        bool passing = code == ETIMEDOUT || (code == ENOMEM && lets_go(request->step));
        now_us = tfs_monotonic_us(runtime);
        if (code == 0 && answer->progress == TFS_PROGRESS_WORKING)
            give_up_us = now_us + patience_us;
        else if (!passing || now_us >= give_up_us)
            break;
        if (now_us < TFS_MIN(next_us, give_up_us))
            tfs_pause_until(runtime->env, TFS_MIN(next_us, give_up_us));
        now_us = tfs_monotonic_us(runtime);
        if (body.failed) {
            tfs_buffer_destroy(&body);
            tfs_write_request_encode(&body, request);
        }
    }
    tfs_buffer_destroy(&call.reply);
    tfs_buffer_destroy(&body);
    return code;
}
