/* How a reader comes to hold one version of a tablet. */
#include "cluster/read/operations.h"

#include "column/family.h"
#include "column/past.h"
#include "engine/scan/text_size.h"

#include <inttypes.h>

enum {
    WINDOW_GROWTH = 16,
    MAX_PATIENT_READERS = TFS_MAX_CREW_THREADS / 2
};
#define IMPATIENCE_US (20 * TFS_MILLISECOND_US)
#define FIRST_WINDOW_US ((uint64_t)(10 * TFS_MILLISECOND_US))

int tfs_read_stat(struct tfs_read_call *read, struct tfs_error *error)
{
    uint64_t term;
    if (read->question->flags & TFS_READ_LEADER)
        TFS_TRY(tfs_replica_leads(read->replica, &term, error));
    struct tfs_tablet_stat stat = tfs_tablet_stat(read->replica->tablet);
    struct tfs_standing standing = {
        .version = stat.version,
        .damaged = tfs_replica_is_damaged(read->replica),
        .counted = true,
        .rows = stat.rows,
        .bytes = stat.stored_bytes + stat.active_bytes + stat.frozen_bytes,
    };
    tfs_standing_encode(read->answer, &standing);
    return 0;
}

int tfs_read_text_size(struct tfs_read_call *read, struct tfs_error *error)
{
    const struct tfs_question *question = read->question;
    struct tfs_tablet *tablet = read->replica->tablet;
    struct tfs_pending *prepared = NULL;
    size_t prepared_count = 0;
    bool of_leader = (question->flags & TFS_READ_LEADER) != 0;
    if (of_leader)
        TFS_TRY(tfs_replica_confirm(read->replica, read->deadline_us, error));
    TFS_TRY(tfs_tablet_list_prepared(tablet, read->arena, &prepared, &prepared_count, error));
    struct tfs_layout *layout = tfs_tablet_layout(tablet);
    struct tfs_text_size size =
        tfs_layout_text_size(layout, (question->flags & TFS_READ_PAST) != 0, question->size);
    tfs_layout_release(layout);
    size.may_wait = !of_leader || prepared_count > 0;
    tfs_text_size_encode(read->answer, &size);
    return 0;
}

/* A prepared batch ends by a request that needs one of the wire's threads. So only some readers may
 * keep theirs while they wait, and the others ask again. */
static int await_outcomes(struct tfs_read_call *read, uint64_t version, bool settled,
                          struct tfs_error *error)
{
    struct tfs_tablet *tablet = read->replica->tablet;
    if (!read->remote)
        return tfs_tablet_await(tablet, version, settled, read->deadline_us, error);
    int64_t soon_us = tfs_monotonic_us(read->replica->runtime) + IMPATIENCE_US;
    int code =
        tfs_tablet_await(tablet, version, settled, TFS_MIN(soon_us, read->deadline_us), error);
    if (code != ETIMEDOUT)
        return code;
    if (read->reads->patient_readers++ < MAX_PATIENT_READERS)
        code = tfs_tablet_await(tablet, version, settled, read->deadline_us, error);
    else
        code = error->code = TFS_ELSEWHERE;
    read->reads->patient_readers--;
    return code;
}

static int fence(struct tfs_read_call *read, uint64_t version, struct tfs_error *error)
{
    TFS_TRY(tfs_replica_fence(read->replica, version, read->deadline_us, error));
    return await_outcomes(read, version, false, error);
}

int tfs_read_split(struct tfs_read_call *read, struct tfs_error *error)
{
    uint64_t term;
    if (read->question->flags & TFS_READ_LEADER)
        TFS_TRY(tfs_replica_leads(read->replica, &term, error));
    tfs_tablet_put_last_split(read->replica->tablet, read->answer);
    return 0;
}

static int await_prepared(struct tfs_read_call *read, struct tfs_error *error)
{
    struct tfs_tablet *tablet = read->replica->tablet;
    struct tfs_pending *prepared = NULL;
    size_t count = 0;
    TFS_TRY(tfs_tablet_list_prepared(tablet, read->arena, &prepared, &count, error));
    uint64_t version = 0;
    for (size_t i = 0; i < count; i++)
        version = TFS_MAX(version, prepared[i].version);
    return count == 0 ? 0 : fence(read, version, error);
}

int tfs_read_catch_up(struct tfs_read_call *read, struct tfs_error *error)
{
    unsigned flags = read->question->flags;
    if (flags & TFS_READ_LEADER)
        TFS_TRY(tfs_replica_confirm(read->replica, read->deadline_us, error));
    else if (tfs_tablet_settled_version(read->replica->tablet) == 0)
        return tfs_fail(error, TFS_ELSEWHERE, "this replica is still catching up");
    return flags & TFS_READ_DECIDED ? await_prepared(read, error) : 0;
}

/* Once the time is logged, what has expired by it stays gone whatever a clock does later. A log
 * that is full, or a replica that does not lead, must not stop the read. */
void tfs_read_log_time(struct tfs_read_call *read)
{
    const struct tfs_schema *schema = tfs_tablet_schema(read->replica->tablet);
    bool expires = tfs_schema_expires(schema);
    tfs_schema_release(schema);
    struct tfs_error unlogged;
    if (expires)
        tfs_replica_advance(read->replica, tfs_tablet_time(read->replica->tablet),
                            read->deadline_us, &unlogged);
}

static int pin(struct tfs_read_call *read, bool with_past, struct tfs_error *error)
{
    TFS_TRY(tfs_hold_create(read->hold_id, TFS_HOLD_VERSION, read->replica, &read->hold, error));
    tfs_moment_open(read->replica->tablet, with_past, &read->hold->moment);
    return tfs_holds_add(&read->reads->holds, read->hold, read->remote, error);
}

int tfs_read_pin(struct tfs_read_call *read, struct tfs_error *error)
{
    TFS_TRY(tfs_read_catch_up(read, error));
    tfs_read_log_time(read);
    TFS_TRY(pin(read, (read->question->flags & TFS_READ_PAST) != 0, error));
    if (read->question->flags & TFS_READ_HELD)
        tfs_moment_reach_back(read->replica->tablet, &read->hold->moment);
    struct tfs_standing standing = {.version = read->hold->moment.newest,
                                    .oldest = read->hold->moment.oldest,
                                    .complete = tfs_tablet_settled_version(read->replica->tablet),
                                    .time_us = tfs_tablet_time(read->replica->tablet)};
    tfs_standing_encode(read->answer, &standing);
    return 0;
}

int tfs_read_level(struct tfs_read_call *read, struct tfs_error *error)
{
    uint64_t version = read->question->version;
    TFS_TRY(tfs_replica_advance(read->replica, version, read->deadline_us, error));
    return await_outcomes(read, version, true, error);
}

static int open_commits(const struct tfs_read_hold *hold, uint64_t after, uint64_t until,
                        struct tfs_source **out, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_commits(hold->replica->tablet, after, until, out, error));
    return tfs_moment_check(hold->replica->tablet, &hold->moment, error);
}

static int find_last_commit(const struct tfs_read_hold *hold, uint64_t after, uint64_t until,
                            uint64_t *found, struct tfs_error *error)
{
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch;
    int code = open_commits(hold, after, until, &source, error);
    while (code == 0 && (code = source->next(source, &batch, error)) == 0 && batch != NULL)
        *found = (uint64_t)batch->vectors[TFS_COMMIT_VERSION].integers[batch->rows - 1];
    tfs_source_destroy(source);
    return code;
}

/* Scans go forward only, so this looks back through ever wider windows. The oldest version is that
 * of a commit too. */
static int lower_to_commit(const struct tfs_read_hold *hold, uint64_t *version,
                           struct tfs_error *error)
{
    uint64_t until = *version;
    *version = tfs_tablet_stat(hold->replica->tablet).version;
    if (*version <= until)
        return 0;
    /* What it had when it was pinned is known to be a commit, and may be all that is held. */
    uint64_t known = hold->moment.newest <= until ? hold->moment.newest : hold->moment.oldest;
    *version = known;
    for (uint64_t width = FIRST_WINDOW_US; *version == known && until > known;
         width *= WINDOW_GROWTH) {
        uint64_t after = until - TFS_MIN(width, until - known);
        TFS_TRY(find_last_commit(hold, after, until, version, error));
        until = after;
    }
    return 0;
}

int tfs_read_settle(struct tfs_read_call *read, struct tfs_error *error)
{
    const struct tfs_question *question = read->question;
    struct tfs_tablet *tablet = read->replica->tablet;
    read->hold = tfs_holds_find(&read->reads->holds, read->hold_id);
    if (read->hold == NULL)
        TFS_TRY(pin(read, true, error));
    struct tfs_read_hold *hold = read->hold;
    if (hold->kind != TFS_HOLD_VERSION || hold->replica != read->replica)
        return tfs_fail(error, TFS_ELSEWHERE, "the replica that was pinned is gone");
    if (TFS_MIN(question->since, question->version) < hold->moment.oldest)
        return tfs_fail(error, ESTALE,
                        "the history of tablet %" PRIu64 " has moved past the reader",
                        read->replica->id);
    /* If this fails, so does the fence. */
    if ((question->flags & TFS_READ_PATIENT) && tfs_replica_term(read->replica) == 0)
        tfs_tablet_await(tablet, question->version, true,
                         tfs_monotonic_us(read->replica->runtime) + TFS_SECOND_US, error);
    if (tfs_tablet_settled_version(tablet) < question->version)
        TFS_TRY(fence(read, question->version, error));

    struct tfs_standing standing = {.version = question->version, .oldest = hold->moment.oldest};
    TFS_TRY(lower_to_commit(hold, &standing.version, error));
    tfs_moment_settle(tablet, &hold->moment, TFS_MIN(question->since, standing.version),
                      question->version);
    const struct tfs_schema *schema = tfs_tablet_schema(tablet);
    standing.schema_version = tfs_schema_version_at(schema, question->version);
    tfs_schema_release(schema);
    standing.counted = hold->moment.counted;
    standing.rows = hold->moment.rows;
    tfs_standing_encode(read->answer, &standing);
    return 0;
}

int tfs_read_commits(struct tfs_read_call *read, struct tfs_error *error)
{
    const struct tfs_question *question = read->question;
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch;
    uint64_t left = question->size;
    int code = open_commits(read->hold, question->since, question->version, &source, error);
    while (code == 0 && left > 0 && (code = source->next(source, &batch, error)) == 0 &&
           batch != NULL) {
        for (size_t row = 0; row < batch->rows && left > 0; row++, left--) {
            struct tfs_commit_record commit = {
                (uint64_t)batch->vectors[TFS_COMMIT_VERSION].integers[row],
                batch->vectors[TFS_COMMIT_OPERATION].bytes[row],
                (uint64_t)batch->vectors[TFS_COMMIT_ROWS].integers[row],
            };
            tfs_commit_record_encode(read->answer, &commit);
        }
    }
    tfs_source_destroy(source);
    return code;
}
