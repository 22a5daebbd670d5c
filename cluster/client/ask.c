#include "cluster/client/ask.h"

#include "cluster/client/keeper.h"

#include <inttypes.h>

/* A server whose connections break for this long counts as lost. */
#define REDIAL_US (2 * TFS_SECOND_US)

static int take_result(struct tfs_cursor *reply, struct tfs_cursor *answer, struct tfs_error *error)
{
    uint32_t code = tfs_cursor_u32(reply);
    *answer = tfs_cursor_of(tfs_cursor_bytes(reply, tfs_cursor_u32(reply)));
    TFS_TRY(tfs_cursor_check(reply, "a server's answer", error));
    if (code == 0)
        return 0;
    return tfs_fail(error, (int)code, "%.*s", (int)TFS_MIN(answer->left, (size_t)TFS_MESSAGE_BYTES),
                    answer->next);
}

static struct tfs_request request_of(const struct tfs_question *question,
                                     const struct tfs_buffer *body, int64_t deadline_us)
{
    bool quick = question->operation == TFS_READ_STAT || question->operation == TFS_READ_PING;
    return (struct tfs_request){.service = TFS_SERVICE_READ,
                                .lane = quick ? TFS_LANE_CONTROL : TFS_LANE_BULK,
                                .body = body,
                                .deadline_us = deadline_us};
}

static void encode_one(struct tfs_buffer *body, const struct tfs_question *question,
                       const struct tfs_subject *subject)
{
    tfs_question_encode(body, question);
    tfs_buffer_put_varint(body, 1);
    tfs_subject_encode(body, subject->tablet_id, subject->epoch, subject->hold_id);
}

/* Failures of this process's own stay as they are. */
static int unless_unreached(const struct tfs_request *request, int code, struct tfs_error *error)
{
    if (code == 0 || request->answered || code == ENOMEM || code == EMSGSIZE || code == ESHUTDOWN)
        return code;
    return error->code = TFS_ELSEWHERE;
}

/* A broken connection is no sign that its server is lost. A refused or silent one is. */
static int ask_while_alive(struct tfs_client *client, uint64_t server_id,
                           struct tfs_request *request, struct tfs_error *error)
{
    for (int64_t until_us = 0;;) {
        int code = tfs_router_ask_server(client->router, server_id, request, error);
        if (request->answered || (code != ECONNRESET && code != EPIPE))
            return unless_unreached(request, code, error);
        int64_t now_us = tfs_monotonic_us(client->runtime);
        until_us = until_us != 0 ? until_us : now_us + REDIAL_US;
        if (now_us >= until_us)
            return error->code = TFS_ELSEWHERE;
    }
}

int tfs_client_bear_loss(struct tfs_client *client, struct tfs_losses *losses,
                         struct tfs_error *error)
{
    if (++losses->count < TFS_MAX_MEMBERS)
        return 0;
    if (losses->deadline_us == 0)
        losses->deadline_us = tfs_router_deadline(client->router);
    if (tfs_monotonic_us(client->runtime) >= losses->deadline_us) {
        error->code = ETIMEDOUT;
        return tfs_context(error, "no replica answered in time");
    }
    tfs_client_pause(client);
    return 0;
}

int tfs_client_ask(struct tfs_client *client, const struct tfs_question *question,
                   const struct tfs_subject *subject, struct tfs_buffer *reply,
                   struct tfs_cursor *answer, struct tfs_error *error)
{
    struct tfs_buffer body = {0};
    encode_one(&body, question, subject);
    struct tfs_request request = request_of(question, &body, TFS_NO_DEADLINE);
    request.reply = *reply;
    int code = ask_while_alive(client, subject->server_id, &request, error);
    *reply = request.reply;
    tfs_buffer_destroy(&body);
    struct tfs_cursor results = tfs_cursor_of(tfs_buffer_slice(reply));
    return code != 0 ? code : take_result(&results, answer, error);
}

int tfs_client_ask_text(struct tfs_client *client, const struct tfs_question *question,
                        const struct tfs_subject *subject, struct tfs_buffer *out,
                        struct tfs_error *error)
{
    struct tfs_buffer reply = {0};
    struct tfs_cursor answer = {0};
    int code = tfs_client_ask(client, question, subject, &reply, &answer, error);
    if (code == 0)
        tfs_buffer_put(out, answer.next, answer.left);
    tfs_buffer_destroy(&reply);
    return code != 0 ? tfs_no_other_server(code, error) : tfs_buffer_check(out, error);
}

int tfs_client_ask_bytes(struct tfs_client *client, struct tfs_question question,
                         const struct tfs_subject *subject, void *data, size_t size,
                         struct tfs_error *error)
{
    struct tfs_buffer reply = {0};
    int code = 0;
    for (size_t done = 0; code == 0 && done < size; done += question.size) {
        struct tfs_cursor answer = {0};
        question.size = TFS_MIN(size - done, TFS_MAX_READ_BYTES);
        code = tfs_client_ask(client, &question, subject, &reply, &answer, error);
        if (code == 0) {
            tfs_cursor_copy(&answer, (char *)data + done, question.size);
            code = tfs_cursor_check(&answer, "a server's answer", error);
        }
        question.offset += question.size;
    }
    tfs_buffer_destroy(&reply);
    return tfs_no_other_server(code, error);
}

static int accept_answer(struct tfs_poll *poll, size_t index, uint64_t server_id,
                         struct tfs_cursor *answer, struct tfs_error *error)
{
    struct tfs_subject *subject = &poll->subjects[index];
    subject->answered = true;
    subject->server_id = server_id;
    if (poll->take != NULL)
        TFS_TRY(poll->take(poll->context, index, answer, error));
    return tfs_cursor_check(answer, "a server's answer", error);
}

/* The subject's own server, then the members. If any will do, each client goes round from one of
 * its own, which spreads mounts over the replicas and keeps each on the same. */
static size_t list_servers(const struct tfs_poll *poll, const struct tfs_subject *subject,
                           uint64_t ids[TFS_MAX_MEMBERS + 1])
{
    size_t count = 0;
    if (subject->server_id != 0)
        ids[count++] = subject->server_id;
    if (poll->of_one_server)
        return count;
    struct tfs_members members = tfs_router_members(poll->client->router, subject->tablet_id);
    uint64_t nonce = poll->client->nonce;
    size_t own = 0;
    for (size_t i = 0; (poll->question.flags & TFS_READ_LEADER) == 0 && i < members.count; i++)
        own = (members.ids[i] ^ nonce) < (members.ids[own] ^ nonce) ? i : own;
    for (size_t i = 0; i < members.count; i++) {
        ids[count] = members.ids[(own + i) % members.count];
        count += ids[count] != subject->server_id;
    }
    return count;
}

static bool was_asked(const struct tfs_subject *subject, uint64_t server_id)
{
    for (size_t i = 0; i < subject->asked_count; i++) {
        if (subject->asked[i] == server_id)
            return true;
    }
    return false;
}

/* The next server to ask, or 0. */
static uint64_t next_server(const struct tfs_poll *poll, struct tfs_subject *subject)
{
    uint64_t ids[TFS_MAX_MEMBERS + 1], chosen = 0;
    size_t count =
        subject->asked_count < TFS_COUNT(subject->asked) ? list_servers(poll, subject, ids) : 0;
    for (size_t i = 0; i < count; i++) {
        if (was_asked(subject, ids[i]))
            continue;
        chosen = ids[i];
        if (chosen != subject->shunned)
            break;
    }
    if (chosen != 0)
        subject->asked[subject->asked_count++] = chosen;
    return chosen;
}

/* Sorts the results of a request, which as a whole had `code`, among those who were asking. */
static int take_results(struct tfs_poll *poll, const struct tfs_request *request, int code,
                        struct tfs_error *refusal, struct tfs_error *error)
{
    struct tfs_cursor results = tfs_cursor_of(tfs_buffer_slice(&request->reply));
    for (size_t i = 0; i < poll->count; i++) {
        struct tfs_subject *subject = &poll->subjects[i];
        struct tfs_cursor answer = {0};
        if (subject->asking != request->server_id)
            continue;
        subject->asking = 0;
        subject->heard |= request->answered;
        int result = code != 0 ? code : take_result(&results, &answer, error);
        if (result == 0) {
            if (poll->question.flags & TFS_READ_LEADER)
                tfs_router_prefer(poll->client->router, subject->tablet_id, request->server_id);
            TFS_TRY(accept_answer(poll, i, request->server_id, &answer, error));
        } else if (result == TFS_SPLIT) {
            /* Other replicas could only lag. The remaining results are still taken, for their
             * holds. */
            subject->asked_count = TFS_COUNT(subject->asked);
            subject->refused = true;
            *refusal = *error;
        } else if (result != TFS_ELSEWHERE && result != ETIMEDOUT && !poll->of_one_server) {
            subject->refused = true;
            *refusal = *error;
        }
    }
    return 0;
}

enum {
    SERVERS_AT_ONCE = 16
};

/* One request, about all the subjects that are asking its server. */
struct errand {
    uint64_t server_id;
    struct tfs_request request;
    int code;
    struct tfs_error error;
};

struct errands {
    const struct tfs_poll *poll;
    size_t count;
    struct errand items[SERVERS_AT_ONCE];
};

static int run_errand(void *context, size_t index, struct tfs_error *error)
{
    struct errands *errands = context;
    struct errand *errand = &errands->items[index];
    const struct tfs_poll *poll = errands->poll;
    (void)error;
    size_t count = 0;
    for (size_t i = 0; i < poll->count; i++)
        count += poll->subjects[i].asking == errand->server_id;
    struct tfs_buffer body = {0};
    tfs_question_encode(&body, &poll->question);
    tfs_buffer_put_varint(&body, count);
    for (size_t i = 0; i < poll->count; i++) {
        if (poll->subjects[i].asking == errand->server_id)
            tfs_subject_encode(&body, poll->subjects[i].tablet_id, poll->subjects[i].epoch,
                               poll->subjects[i].hold_id);
    }
    errand->request = request_of(&poll->question, &body, poll->deadline_us);
    int code = tfs_router_ask_server(poll->client->router, errand->server_id, &errand->request,
                                     &errand->error);
    errand->code = unless_unreached(&errand->request, code, &errand->error);
    errand->request.body = NULL;
    tfs_buffer_destroy(&body);
    return 0;
}

/* False if no subject is asking. */
static bool plan_errands(const struct tfs_poll *poll, struct errands *errands)
{
    errands->poll = poll;
    errands->count = 0;
    for (size_t i = 0; i < poll->count && errands->count < SERVERS_AT_ONCE; i++) {
        uint64_t server_id = poll->subjects[i].asking;
        size_t at = 0;
        while (at < errands->count && errands->items[at].server_id != server_id)
            at++;
        if (server_id != 0 && at == errands->count)
            errands->items[errands->count++].server_id = server_id;
    }
    return errands->count > 0;
}

static int run_errands(struct tfs_poll *poll, struct errands *errands, struct tfs_error *refusal,
                       struct tfs_error *error)
{
    if (errands->count == 1)
        run_errand(errands, 0, error);
    else
        tfs_tasks_for_each(tfs_keeper_callers(poll->client->keeper), errands->count,
                           SERVERS_AT_ONCE, run_errand, errands, error);
    int code = 0;
    for (struct errand *each = errands->items; each < errands->items + errands->count; each++) {
        if (code == 0 && each->code != 0)
            *error = each->error;
        if (code == 0)
            code = take_results(poll, &each->request, each->code, refusal, error);
        tfs_buffer_destroy(&each->request.reply);
    }
    return code;
}

int tfs_poll_once(struct tfs_poll *poll, struct tfs_error *error)
{
    struct tfs_subject *subjects = poll->subjects;
    struct tfs_error refusal;
    refusal.code = 0;
    if (poll->deadline_us == 0)
        poll->deadline_us = tfs_router_deadline(poll->client->router);
    for (size_t i = 0; i < poll->count; i++) {
        subjects[i].asked_count = 0;
        subjects[i].refused = false;
    }
    for (bool asked = true; asked;) {
        asked = false;
        for (size_t i = 0; i < poll->count; i++)
            subjects[i].asking = subjects[i].answered ? 0 : next_server(poll, &subjects[i]);
        for (struct errands errands; plan_errands(poll, &errands); asked = true)
            TFS_TRY(run_errands(poll, &errands, &refusal, error));
    }
    for (size_t i = 0; refusal.code != 0 && i < poll->count; i++) {
        if (subjects[i].refused && !subjects[i].answered) {
            *error = refusal;
            return refusal.code;
        }
    }
    return 0;
}

int tfs_poll_wait(struct tfs_poll *poll, size_t index, struct tfs_error *error)
{
    struct tfs_subject *subject = &poll->subjects[index];
    struct tfs_buffer body = {0};
    encode_one(&body, &poll->question, subject);
    struct tfs_request request = request_of(&poll->question, &body, poll->deadline_us);
    int code = tfs_router_ask_group(poll->client->router, subject->tablet_id, &request, error);
    struct tfs_cursor results = tfs_cursor_of(tfs_buffer_slice(&request.reply));
    struct tfs_cursor answer = {0};
    if (code == 0)
        code = take_result(&results, &answer, error);
    if (code == 0)
        code = accept_answer(poll, index, request.server_id, &answer, error);
    if (code == ETIMEDOUT)
        tfs_error_prefix(error, "tablet %" PRIu64, subject->tablet_id);
    tfs_buffer_destroy(&request.reply);
    tfs_buffer_destroy(&body);
    return code;
}

int tfs_poll_all(struct tfs_poll *poll, struct tfs_error *error)
{
    /* One tablet's election is mostly over when its neighbours' are, so they are asked again. */
    for (size_t i = 0; i < poll->count; i++) {
        if (!poll->subjects[i].answered)
            TFS_TRY(tfs_poll_once(poll, error));
        if (!poll->subjects[i].answered)
            TFS_TRY(tfs_poll_wait(poll, i, error));
    }
    return 0;
}
