/* Finds each subject of a request, and hands it to the operation. */
#include "cluster/read/operations.h"

#include "engine/cfile/cfile.h"

#include <inttypes.h>
#include <stdlib.h>

/* The tablets of a request wait side by side, and so share their messages and syncs. */
enum {
    MANY_SUBJECTS = 4, /* fewer are not worth waking threads for */
    WAITERS = 32,
    ROUND_SUBJECTS = 256
};

int tfs_reads_create(struct tfs_server *server, struct tfs_reads **out, struct tfs_error *error)
{
    struct tfs_reads *reads = malloc(sizeof *reads);
    if (reads == NULL)
        return tfs_no_memory(error);
    *reads = (struct tfs_reads){.server = server};
    tfs_holds_init(&reads->holds, server->home.runtime);
    tfs_monitor_init(&reads->lock, server->home.runtime->env);
    *out = reads;
    return 0;
}

void tfs_reads_destroy(struct tfs_reads *reads)
{
    if (reads == NULL)
        return;
    tfs_tasks_destroy(reads->waiters);
    tfs_holds_destroy(&reads->holds);
    free(reads);
}

static int renew(struct tfs_read_call *read, struct tfs_error *error)
{
    (void)error;
    read->hold = tfs_holds_find(&read->reads->holds, read->hold_id);
    return 0;
}

static int release(struct tfs_read_call *read, struct tfs_error *error)
{
    (void)error;
    tfs_holds_drop(&read->reads->holds, read->hold_id);
    return 0;
}

static int ping(struct tfs_read_call *read, struct tfs_error *error)
{
    (void)error;
    tfs_buffer_put_varint(read->answer, read->reads->server->id);
    return 0;
}

/* clang-format off */
static const struct operation {
    tfs_read_handler *run;
    unsigned holds; /* the kinds that it works on, if any */
    bool of_tablet;
    bool with_spec;
    bool waits; /* for a majority or the log */
} operations[TFS_READ_OPERATIONS] = {
    [TFS_READ_STAT]     = {tfs_read_stat,     .of_tablet = true},
    [TFS_READ_PIN]      = {tfs_read_pin,      .of_tablet = true, .waits = true},
    [TFS_READ_LEVEL]    = {tfs_read_level,    .of_tablet = true, .waits = true},
    [TFS_READ_SETTLE]   = {tfs_read_settle,   .of_tablet = true, .waits = true},
    [TFS_READ_ROW]      = {tfs_read_row,      .of_tablet = true, .with_spec = true},
    [TFS_READ_UPKEEP]   = {tfs_read_upkeep,   .of_tablet = true},
    [TFS_READ_TWIN]     = {tfs_read_twin,     .of_tablet = true},
    [TFS_READ_SPLIT]    = {tfs_read_split,    .of_tablet = true},
    [TFS_READ_TEXT_SIZE] = {tfs_read_text_size, .of_tablet = true, .waits = true},
    [TFS_READ_COUNT]    = {tfs_read_count,    .holds = TFS_HOLD_VERSION, .with_spec = true},
    [TFS_READ_PLAN]     = {tfs_read_plan,     .holds = TFS_HOLD_VERSION, .with_spec = true},
    [TFS_READ_SCAN]     = {tfs_read_scan,     .holds = TFS_HOLD_VERSION | TFS_HOLD_LAYOUT,
                           .with_spec = true},
    [TFS_READ_COMMITS]  = {tfs_read_commits,  .holds = TFS_HOLD_VERSION},
    [TFS_READ_INSPECT]  = {tfs_read_inspect,  .holds = TFS_HOLD_VERSION},
    [TFS_READ_DELTAMEM] = {tfs_read_deltamem, .holds = TFS_HOLD_LAYOUT},
    [TFS_READ_LOG]      = {tfs_read_log,      .holds = TFS_HOLD_LAYOUT},
    [TFS_READ_PART]     = {tfs_read_part,     .holds = TFS_HOLD_LAYOUT},
    [TFS_READ_BYTES]    = {tfs_read_bytes,    .holds = TFS_HOLD_BLOCK},
    [TFS_READ_RENEW]              = {.run = renew},
    [TFS_READ_RELEASE]            = {.run = release},
    [TFS_READ_CONTAINERS]         = {.run = tfs_read_containers},
    [TFS_READ_CONTAINER_BYTES]    = {.run = tfs_read_container_bytes},
    [TFS_READ_CONTAINER_METADATA] = {.run = tfs_read_container_metadata},
    [TFS_READ_PING]               = {.run = ping},
    [TFS_READ_SWEEP]              = {.run = tfs_read_sweep},
};
/* clang-format on */

/* The caller releases `*out` even after a failure. */
static int find_hold(struct tfs_reads *reads, uint64_t id, unsigned kinds,
                     struct tfs_read_hold **out, struct tfs_error *error)
{
    *out = tfs_holds_find(&reads->holds, id);
    if (*out == NULL || ((*out)->kind & kinds) == 0)
        return tfs_fail(error, TFS_ELSEWHERE,
                        "the server has restarted, or has given up on this reader");
    return 0;
}

/* The tablet must be in the epoch both before and after, or the answer may lack the upper half. */
static int run_in_epoch(struct tfs_read_call *read, uint64_t epoch, struct tfs_error *error)
{
    struct tfs_tablet *tablet = read->replica->tablet;
    uint64_t before = tfs_tablet_stat(tablet).epoch;
    if (before < epoch)
        return tfs_fail(error, TFS_ELSEWHERE, "this replica has yet to split");
    if (before == epoch)
        TFS_TRY(operations[read->question->operation].run(read, error));
    int code = tfs_tablet_check_epoch(tablet, epoch, error);
    if (code != 0)
        tfs_holds_drop(&read->reads->holds, read->hold_id);
    return code;
}

static int run(struct tfs_read_call *read, uint64_t tablet_id, uint64_t epoch,
               struct tfs_error *error)
{
    const struct operation *operation = &operations[read->question->operation];
    if (operation->holds != 0) {
        TFS_TRY(find_hold(read->reads, read->hold_id, operation->holds, &read->hold, error));
        read->replica = read->hold->replica;
    }
    if (!operation->of_tablet)
        return operation->run(read, error);
    TFS_TRY(
        tfs_server_find_for(read->reads->server, tablet_id, read->remote, &read->replica, error));
    /* There is no majority to wait for, only work in this process. */
    if (!read->remote && tfs_replica_is_alone(read->replica))
        read->deadline_us = TFS_NO_DEADLINE;
    int code = epoch != 0 ? run_in_epoch(read, epoch, error) : operation->run(read, error);
    if (read->question->operation != TFS_READ_UPKEEP)
        code = tfs_replica_excuse(read->replica, code, error);
    code = tfs_server_unless_moved(read->remote, code, error);
    tfs_replica_release(read->replica);
    return code;
}

struct subject {
    uint64_t tablet_id, epoch, hold_id;
};

static struct subject get_subject(struct tfs_cursor *subjects)
{
    uint64_t tablet_id = tfs_cursor_varint(subjects);
    uint64_t epoch = tfs_cursor_varint(subjects);
    return (struct subject){tablet_id, epoch, tfs_cursor_u64(subjects)};
}

static int answer_subject(struct tfs_read_call read, struct subject subject,
                          struct tfs_error *error)
{
    struct tfs_buffer *reply = read.answer;
    read.hold_id = subject.hold_id;
    uint32_t head[2] = {0};
    tfs_buffer_put(reply, head, sizeof head);
    size_t start = reply->size;
    int code = run(&read, subject.tablet_id, subject.epoch, error);
    tfs_hold_release(read.hold);
    if (code != 0) {
        reply->size = start;
        tfs_buffer_put(reply, error->message, strlen(error->message));
    }
    head[0] = (uint32_t)code;
    head[1] = (uint32_t)(reply->size - start);
    if (!reply->failed)
        memcpy(reply->data + start - sizeof head, head, sizeof head);
    return code;
}

struct round {
    struct tfs_read_call read;
    struct subject subjects[ROUND_SUBJECTS];
    struct tfs_buffer answers[ROUND_SUBJECTS];
};

static int answer_apart(void *context, size_t index, struct tfs_error *error)
{
    struct round *round = context;
    struct tfs_arena arena = {0};
    struct tfs_read_call read = round->read;
    read.arena = &arena;
    read.answer = &round->answers[index];
    answer_subject(read, round->subjects[index], error);
    tfs_arena_destroy(&arena);
    return 0;
}

/* NULL if no thread can be started. */
static struct tfs_tasks *waiters_of(struct tfs_reads *reads)
{
    struct tfs_error no_threads;
    tfs_lock(&reads->lock);
    if (reads->waiters == NULL)
        tfs_tasks_create(reads->lock.env, WAITERS, &reads->waiters, &no_threads);
    struct tfs_tasks *waiters = reads->waiters;
    tfs_unlock(&reads->lock);
    return waiters;
}

static int answer_at_once(struct tfs_read_call read, struct tfs_tasks *waiters, size_t count,
                          struct tfs_cursor *subjects, struct tfs_error *error)
{
    struct round round = {.read = read};
    for (size_t i = 0; i < count; i++)
        round.subjects[i] = get_subject(subjects);
    TFS_TRY(tfs_cursor_check(subjects, "a read request", error));
    int code = tfs_tasks_for_each(waiters, count, WAITERS, answer_apart, &round, error);
    for (size_t i = 0; i < count; i++) {
        tfs_buffer_put(read.answer, round.answers[i].data, round.answers[i].size);
        read.answer->failed |= round.answers[i].failed;
        tfs_buffer_destroy(&round.answers[i]);
    }
    return code;
}

static int answer_all(struct tfs_read_call read, struct tfs_cursor *subjects,
                      struct tfs_error *error)
{
    const struct operation *operation = &operations[read.question->operation];
    size_t count = tfs_cursor_count(subjects);
    subjects->failed |= operation->with_spec && read.question->spec == NULL;
    struct tfs_tasks *waiters =
        operation->waits && count >= MANY_SUBJECTS ? waiters_of(read.reads) : NULL;
    for (size_t done = 0, step = 1; done < count && !subjects->failed; done += step) {
        if (read.answer->size > TFS_WIRE_MAX_BODY_BYTES && read.remote)
            return tfs_fail(error, EMSGSIZE, "the answer is too large to send");
        if (waiters != NULL) {
            step = TFS_MIN(count - done, (size_t)ROUND_SUBJECTS);
            TFS_TRY(answer_at_once(read, waiters, step, subjects, error));
            continue;
        }
        struct subject subject = get_subject(subjects);
        int code = subjects->failed ? 0 : answer_subject(read, subject, error);
        if (code != 0 && count == 1)
            return code;
    }
    return tfs_cursor_check(subjects, "a read request", error);
}

int tfs_reads_serve(struct tfs_reads *reads, const struct tfs_wire_request *request,
                    struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(request->body);
    struct tfs_arena arena = {0};
    struct tfs_question question;
    struct tfs_read_call read = {.reads = reads,
                                 .question = &question,
                                 .deadline_us = request->deadline_us,
                                 .remote = request->sender != reads->server->id,
                                 .arena = &arena,
                                 .answer = reply};
    int code = tfs_question_decode(&cursor, &arena, &question, error);
    if (code == 0)
        code = answer_all(read, &cursor, error);
    tfs_arena_destroy(&arena);
    return code;
}

void tfs_reads_release(struct tfs_reads *reads, uint64_t hold_id)
{
    tfs_holds_drop(&reads->holds, hold_id);
}

int tfs_reads_scan(struct tfs_reads *reads, uint64_t hold_id, uint64_t rowset_id,
                   const struct tfs_scan_spec *spec, struct tfs_source **out,
                   struct tfs_error *error)
{
    struct tfs_read_hold *hold = NULL;
    int code = find_hold(reads, hold_id, operations[TFS_READ_SCAN].holds, &hold, error);
    if (code == 0)
        code = tfs_hold_scan(hold, rowset_id, spec, out, error);
    tfs_hold_release(hold);
    return code;
}

int tfs_reads_bytes(struct tfs_reads *reads, uint64_t hold_id, uint64_t offset, void *data,
                    size_t size, struct tfs_error *error)
{
    struct tfs_read_hold *hold = NULL;
    tfs_meter_add(&reads->server->meters, TFS_METER_SERVED_BYTES, size);
    int code = find_hold(reads, hold_id, TFS_HOLD_BLOCK, &hold, error);
    if (code == 0)
        code = tfs_cfile_read_stored(reads->server->home.runtime->cache, hold->block, offset, data,
                                     size, error);
    tfs_hold_release(hold);
    return code;
}
