/* Counts, plans and scans of a snapshot, on whichever replicas hold its version. */
#include "cluster/client/held.h"

#include "cluster/client/inspect.h"

#include <inttypes.h>
#include <stdlib.h>

int tfs_snapshot_find(const struct tfs_snapshot *snapshot, uint64_t tablet_id, size_t *index,
                      struct tfs_error *error)
{
    for (*index = 0; *index < snapshot->count; ++*index) {
        if (snapshot->held[*index].tablet_id == tablet_id)
            return 0;
    }
    return tfs_fail(error, ENOENT, "the table has no tablet %" PRIu64, tablet_id);
}

struct tfs_subject tfs_snapshot_subject(const struct tfs_snapshot *snapshot, size_t index)
{
    const struct tfs_lease *lease = &snapshot->leases[index];
    return (struct tfs_subject){.tablet_id = snapshot->held[index].tablet_id,
                                .epoch =
                                    snapshot->table->spans[snapshot->held[index].position].epoch,
                                .hold_id = lease->hold_id,
                                .server_id = tfs_lease_server(&snapshot->client->leases, lease)};
}

/* Pins the version anew, on another server than `failed` if one will do it now. */
static int move_pin(struct tfs_snapshot *snapshot, size_t index, uint64_t failed, bool damaged,
                    struct tfs_error *error)
{
    struct tfs_subject subject = tfs_snapshot_subject(snapshot, index);
    if (snapshot->held[index].heirs != NULL)
        return tfs_fail(error, TFS_SPLIT, "the tablet has split");
    if (subject.server_id != failed)
        return 0;
    subject.shunned = failed;
    struct tfs_poll poll = {.client = snapshot->client,
                            .question = {.operation = TFS_READ_SETTLE,
                                         .version = snapshot->version,
                                         .since = snapshot->since},
                            .subjects = &subject,
                            .count = 1};
    /* The leader may be the damaged one, and then a follower must learn that it has everything. */
    if (damaged) {
        struct tfs_poll level = poll;
        level.question.operation = TFS_READ_LEVEL;
        level.question.flags = TFS_READ_LEADER;
        level.subjects = &(struct tfs_subject){.tablet_id = subject.tablet_id};
        tfs_poll_once(&level, error);
        poll.question.flags = TFS_READ_PATIENT;
    }
    int code = tfs_poll_all(&poll, error);
    struct tfs_snapshot *heirs = NULL;
    if (code == TFS_SPLIT && (code = tfs_snapshot_of_heirs(snapshot, index, &heirs, error)) == 0) {
        snapshot->held[index].heirs = heirs;
        return tfs_fail(error, TFS_SPLIT, "the tablet has split");
    }
    if (code == ESTALE || code == ENOENT)
        return error->code = EIO;
    TFS_TRY(code);
    return tfs_lease_place(&snapshot->client->leases, &snapshot->leases[index], subject.server_id,
                           error);
}

int tfs_snapshot_ask(struct tfs_snapshot *snapshot, size_t index,
                     const struct tfs_question *question, struct tfs_buffer *reply,
                     struct tfs_cursor *answer, struct tfs_error *error)
{
    if (snapshot->held[index].heirs != NULL)
        return tfs_fail(error, TFS_SPLIT, "the tablet has split");
    struct tfs_client *client = snapshot->client;
    struct tfs_losses losses = {0};
    for (size_t damaged = 0;;) {
        struct tfs_subject subject = tfs_snapshot_subject(snapshot, index);
        int code = tfs_client_ask(client, question, &subject, reply, answer, error);
        if (code == TFS_ELSEWHERE)
            TFS_TRY(tfs_client_bear_loss(client, &losses, error));
        else if (code != EIO || damaged++ == TFS_MAX_MEMBERS ||
                 tfs_router_members(client->router, subject.tablet_id).count < 2)
            return code;
        tfs_lock(&snapshot->moving);
        code = move_pin(snapshot, index, subject.server_id, code == EIO, error);
        tfs_unlock(&snapshot->moving);
        TFS_TRY(code);
    }
}

bool tfs_snapshot_shun(struct tfs_snapshot *snapshot, uint64_t tablet_id)
{
    struct tfs_error ignored;
    size_t index = 0;
    if (tfs_router_members(snapshot->client->router, tablet_id).count < 2 ||
        tfs_snapshot_find(snapshot, tablet_id, &index, &ignored) != 0)
        return false;
    tfs_lock(&snapshot->moving);
    int code =
        move_pin(snapshot, index, tfs_snapshot_subject(snapshot, index).server_id, true, &ignored);
    tfs_unlock(&snapshot->moving);
    return code == 0;
}

static int ask_stragglers(struct tfs_snapshot *snapshot, const struct tfs_poll *poll,
                          struct tfs_error *error)
{
    struct tfs_buffer reply = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < poll->count; i++) {
        struct tfs_cursor answer = {0};
        if (poll->subjects[i].answered)
            continue;
        code = tfs_snapshot_ask(snapshot, i, &poll->question, &reply, &answer, error);
        if (code == TFS_SPLIT) {
            code = tfs_snapshot_poll(snapshot->held[i].heirs, &poll->question, NULL, poll->take,
                                     poll->context, error);
            continue;
        }
        if (code == 0)
            code = poll->take(poll->context, i, &answer, error);
        if (code == 0)
            code = tfs_cursor_check(&answer, "a server's answer", error);
    }
    tfs_buffer_destroy(&reply);
    return code;
}

int tfs_snapshot_poll(struct tfs_snapshot *snapshot, const struct tfs_question *question,
                      bool (*wanted)(const struct tfs_held_tablet *), tfs_answer_taker *take,
                      void *context, struct tfs_error *error)
{
    struct tfs_poll poll = {.client = snapshot->client,
                            .question = *question,
                            .subjects = calloc(snapshot->count, sizeof *poll.subjects),
                            .count = snapshot->count,
                            .deadline_us = TFS_NO_DEADLINE,
                            .of_one_server = true,
                            .take = take,
                            .context = context};
    if (poll.subjects == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < poll.count; i++) {
        poll.subjects[i] = tfs_snapshot_subject(snapshot, i);
        poll.subjects[i].answered = wanted != NULL && !wanted(&snapshot->held[i]);
    }
    int code = tfs_poll_once(&poll, error);
    if (code == 0)
        code = ask_stragglers(snapshot, &poll, error);
    free(poll.subjects);
    return code;
}

struct tfs_scan_spec tfs_snapshot_bound(const struct tfs_snapshot *snapshot,
                                        const struct tfs_scan_spec *spec)
{
    struct tfs_scan_spec bounded = *spec;
    bounded.version = TFS_MIN(spec->version, snapshot->version);
    bounded.cells.time_us = snapshot->time_us;
    if (bounded.schema_version == 0)
        bounded.schema_version = snapshot->table->schema->version;
    return bounded;
}

static int add_rows(void *rows, size_t index, struct tfs_cursor *answer, struct tfs_error *error)
{
    (void)index, (void)error;
    *(uint64_t *)rows += tfs_cursor_varint(answer);
    return 0;
}

static bool is_uncounted(const struct tfs_held_tablet *held)
{
    return !held->standing.counted;
}

int tfs_snapshot_count(struct tfs_snapshot *snapshot, uint64_t *rows, struct tfs_error *error)
{
    *rows = 0;
    for (size_t i = 0; i < snapshot->count; i++)
        *rows += snapshot->held[i].standing.counted ? snapshot->held[i].standing.rows : 0;
    struct tfs_scan_spec spec = {.version = snapshot->version, .cells.time_us = snapshot->time_us};
    struct tfs_question question = {.operation = TFS_READ_COUNT, .spec = &spec};
    return tfs_snapshot_poll(snapshot, &question, is_uncounted, add_rows, rows, error);
}

int tfs_snapshot_count_matching(struct tfs_snapshot *snapshot, const struct tfs_scan_spec *spec,
                                uint64_t *rows, struct tfs_error *error)
{
    struct tfs_scan_spec bounded = tfs_snapshot_bound(snapshot, spec);
    struct tfs_question question = {.operation = TFS_READ_COUNT, .spec = &bounded};
    *rows = 0;
    return tfs_snapshot_poll(snapshot, &question, NULL, add_rows, rows, error);
}

/* Plans are only an aid, so a tablet that has split and lost its pin does without. */
static int plan_as_one(struct tfs_segment whole, struct tfs_arena *arena,
                       struct tfs_segment **segments, size_t *count, struct tfs_error *error)
{
    *segments = TFS_ARENA_NEW(arena, struct tfs_segment, 1);
    if (*segments == NULL || !tfs_arena_keep(arena, &whole.range.lower) ||
        !tfs_arena_keep(arena, &whole.range.upper))
        return tfs_no_memory(error);
    **segments = whole;
    *count = 1;
    return 0;
}

int tfs_snapshot_plan(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                      const struct tfs_scan_spec *spec, struct tfs_arena *arena,
                      struct tfs_segment **segments, size_t *count, struct tfs_error *error)
{
    size_t index = 0;
    TFS_TRY(tfs_snapshot_find(snapshot, tablet_id, &index, error));
    struct tfs_scan_spec bounded = tfs_snapshot_bound(snapshot, spec);
    struct tfs_question question = {.operation = TFS_READ_PLAN, .spec = &bounded};
    struct tfs_buffer reply = {0};
    struct tfs_cursor answer = {0};
    int code = tfs_snapshot_ask(snapshot, index, &question, &reply, &answer, error);
    if (code == 0)
        code = tfs_segments_decode(&answer, arena, segments, count, error);
    else if (code == TFS_SPLIT)
        code = plan_as_one((struct tfs_segment){tablet_id, .range = spec->range}, arena, segments,
                           count, error);
    tfs_buffer_destroy(&reply);
    return code;
}

static int ask_for_page(struct tfs_page_origin *origin, const struct tfs_question *question,
                        struct tfs_buffer *reply, struct tfs_cursor *answer,
                        struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = origin->owner;
    size_t index = origin->item;
    struct tfs_key_range range = question->spec->range;
    int code;
    origin->sequel = (struct tfs_slice){0};
    while ((code = tfs_snapshot_ask(snapshot, index, question, reply, answer, error)) ==
           TFS_SPLIT) {
        snapshot = snapshot->held[index].heirs;
        for (index = 0; index + 1 < snapshot->count; index++) {
            struct tfs_slice next =
                snapshot->table->spans[snapshot->held[index + 1].position].lower;
            if (tfs_slice_compare(next, range.lower) <= 0)
                continue;
            if (tfs_key_range_has(range, next))
                origin->sequel = next;
            break;
        }
    }
    return code;
}

int tfs_snapshot_scan(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                      const struct tfs_scan_spec *spec, struct tfs_source **out,
                      struct tfs_error *error)
{
    size_t index = 0;
    TFS_TRY(tfs_snapshot_find(snapshot, tablet_id, &index, error));
    struct tfs_scan_spec bounded = tfs_snapshot_bound(snapshot, spec);
    struct tfs_subject subject = tfs_snapshot_subject(snapshot, index);
    struct tfs_reads *own = tfs_client_own_reads(snapshot->client, subject.server_id);
    if (own != NULL)
        return tfs_reads_scan(own, subject.hold_id, 0, &bounded, out, error);
    return tfs_page_source_create((struct tfs_page_origin){ask_for_page, snapshot, .item = index},
                                  &bounded, out, error);
}
