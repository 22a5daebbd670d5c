/* Sends a batch to the node and to the model, and compares their verdicts. */
#include "unit/cluster/support/run.h"

#include <assert.h>

/* Past what the client keeps as a small batch. */
#define LONG_BATCH_BYTES (2 * TFS_MIB + 64 * TFS_KIB)

static const struct {
    const char *name;
    int code;
    const char *words;
} refusals[MODEL_FAULTS] = {
    [MODEL_DUPLICATE] = {"duplicate", EEXIST, "duplicate key"},
    [MODEL_MISSING] = {"missing key", ENOKEY, "does not exist"},
    [MODEL_NOT_NULL] = {"NOT NULL", EINVAL, "NOT NULL"},
    [MODEL_OVERFLOW] = {"overflow", EINVAL, "does not fit"},
    [MODEL_STALE] = {"expected version", ECANCELED, "has changed"},
};

struct attempt {
    struct model_batch batch;
    bool bulk;
    int code;
    uint64_t version;
    struct tfs_error error;
};

static struct tfs_batch *make_piece(const struct run *run, const struct model_batch *batch,
                                    size_t start, size_t count)
{
    struct tfs_batch *piece = rig_piece(run->rig, count);
    for (; piece->rows < count; piece->rows++) {
        const struct model_line *line = &batch->lines[start + piece->rows];
        piece->operations[piece->rows] = (uint8_t)line->operation;
        piece->lines[piece->rows] = start + piece->rows + 1;
        for (size_t i = 0; i < piece->vector_count; i++)
            tfs_vector_put(&piece->vectors[i], piece->rows, line->values[i]);
    }
    return piece;
}

/* Tells the model which `_row` each line without one was given. */
static void learn_rows(struct run *run, struct model_batch *batch, const struct tfs_batch *piece)
{
    size_t position = piece->vector_count - 1;
    for (size_t row = 0; row < piece->rows; row++) {
        struct model_line *line = &batch->lines[piece->lines[row] - 1];
        struct tfs_datum given = tfs_vector_get(&piece->vectors[position], row);
        if (line->key != NULL || given.state != TFS_SET)
            continue;
        line->values[position] = given;
        line->key = model_key(&run->model, &given.value);
        line->key->drawn_in = batch->number;
        assert_null(line->key->newest);
    }
}

static int add_pieces(struct run *run, struct model_batch *batch, struct tfs_write *write,
                      struct tfs_error *error)
{
    size_t piece_rows = batch->count / draw_size(&run->seed, 4) + 1;
    for (size_t start = 0; start < batch->count; start += piece_rows) {
        size_t count = TFS_MIN(piece_rows, batch->count - start);
        struct tfs_batch *piece = make_piece(run, batch, start, count);
        int code = tfs_write_prepare(write, piece, error);
        if (code != 0) {
            tfs_batch_destroy(piece);
            return code;
        }
        learn_rows(run, batch, piece);
        TFS_TRY(tfs_write_add(write, piece, error));
    }
    return draw_one_in(&run->seed, 2) ? tfs_write_check(write, error) : 0;
}

static void send_by_client(struct run *run, struct attempt *attempt)
{
    struct tfs_error error;
    struct tfs_write *write;
    OK(tfs_client_begin(run->rig->client, run->rig->table, attempt->batch.options, &write, &error));
    attempt->code = add_pieces(run, &attempt->batch, write, &attempt->error);
    if (attempt->code == 0)
        attempt->code = tfs_write_commit(write, &attempt->version, &attempt->error);
    tfs_write_destroy(write);
}

static void send_staged(struct run *run, struct attempt *attempt)
{
    struct model_batch *batch = &attempt->batch;
    struct tfs_batch *piece = make_piece(run, batch, 0, batch->count);
    struct rig_cut cut = {.group_rows = batch->count / draw_size(&run->seed, 4) + 1};
    cut.by_key = draw_one_in(&run->seed, 2);
    struct tfs_shares shares;
    attempt->code = rig_stage(run->rig, piece, batch->options, cut, &shares, &attempt->error);
    learn_rows(run, batch, piece);
    tfs_batch_destroy(piece);

    if (attempt->code == 0 && run->splits && !run->failing && draw_one_in(&run->seed, 12)) {
        size_t tablets = rig_tablet_count(run->rig);
        run_split(run);
        if (rig_tablet_count(run->rig) > tablets)
            run_note(run, "bulk", "staged across a split");
    }

    /* An intruder would wait for ever on this batch's keys, and a replace or a condition holds them
     * all. Its read would wait for a batch that is prepared, on the same thread. */
    run->bulk_under_way = batch->number;
    if (!batch->options.replace && batch->options.expected_version == 0 &&
        rig_tablet_count(run->rig) == 1)
        run_invite_intruder(run, "bulk commit");
    if (attempt->code == 0)
        attempt->code = tfs_shares_commit(&shares, model_batch_operation(batch), batch->count,
                                          &attempt->version, &attempt->error);
    run_dismiss_intruder(run);
    run->bulk_under_way = 0;
    tfs_shares_destroy(&shares);
}

static bool is_refusal_for(const struct attempt *attempt, enum model_fault fault)
{
    return attempt->code == refusals[fault].code &&
           strstr(attempt->error.message, refusals[fault].words) != NULL;
}

/* A small batch is refused for its first bad line, and a bulk batch for any. So is one for
 * several tablets, each of which sees only its own lines. */
static void check_refusal(struct run *run, const struct attempt *attempt,
                          struct model_verdict verdict)
{
    enum model_fault fault = verdict.first;
    bool any = attempt->bulk || rig_tablet_count(run->rig) > 1;
    for (enum model_fault other = 0; any && other < MODEL_FAULTS; other++) {
        if ((verdict.faults & 1U << other) != 0 && is_refusal_for(attempt, other))
            fault = other;
    }
    if (!is_refusal_for(attempt, fault))
        fail_msg("line %zu should be refused (%s), and the answer was: %s", verdict.line,
                 refusals[fault].name, attempt->code == 0 ? "success" : attempt->error.message);
    if (!any && verdict.line != 0)
        assert_int_equal(strtoull(attempt->error.message + strlen("line "), NULL, 10),
                         verdict.line);
    run_note(run, attempt->bulk ? "bulk refusal" : "small refusal", refusals[fault].name);
}

static void note_lines(struct run *run, const struct model_batch *batch, const char *size)
{
    bool reinserts = false, partial = false, nulls = false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct model_line *line = &batch->lines[i];
        const struct model_state *before = line->key->newest->older;
        reinserts |= line->operation == TFS_INSERT && before != NULL && before->values == NULL;
        for (size_t j = 0; j < run->model.schema->visible_count; j++) {
            partial |= line->operation == TFS_UPDATE && line->values[j].state == TFS_ABSENT;
            nulls |= line->operation != TFS_DELETE && line->values[j].state == TFS_NULL;
        }
    }
    if (reinserts)
        run_note(run, size, "reinsert");
    if (partial)
        run_note(run, size, "partial columns");
    if (nulls)
        run_note(run, size, "NULLs");
}

static void judge(struct run *run, struct attempt *attempt)
{
    struct model *model = &run->model;
    if ((attempt->code == EIO || attempt->code == ETIMEDOUT) && run_disk_failed(run)) {
        run->in_doubt = attempt->batch;
        return;
    }
    uint64_t previous = model->commits.items[model_latest(model)].version;
    struct model_verdict verdict = model_apply(model, &attempt->batch, attempt->version);
    if (verdict.faults != 0) {
        check_refusal(run, attempt, verdict);
    } else if (attempt->code != 0) {
        fail_msg("a good batch was refused: %s", attempt->error.message);
    } else {
        const char *size = attempt->bulk ? "bulk" : "small";
        assert_true(attempt->version > previous);
        run_note(run, size, model->commits.items[model_latest(model)].operation);
        note_lines(run, &attempt->batch, size);
    }
    assert_int_equal(rig_version(run->rig), model->commits.items[model_latest(model)].version);
    tfs_arena_destroy(&attempt->batch.arena);
}

void run_settle_doubt(struct run *run)
{
    struct model *model = &run->model;
    uint64_t version = rig_version(run->rig);
    bool committed = version != model->commits.items[model_latest(model)].version;
    if (run->in_doubt.number == 0) {
        assert_false(committed);
        return;
    }
    if (committed)
        assert_int_equal(model_apply(model, &run->in_doubt, version).faults, 0);
    run_note(run, "batch in doubt", committed ? "committed" : "left nothing");
    tfs_arena_destroy(&run->in_doubt.arena);
    run->in_doubt = (struct model_batch){0};
}

/* It has a line, unless it is a replace. */
static bool draw_attempt(struct run *run, size_t most_lines, struct attempt *attempt)
{
    static const enum tfs_operation operations[] = {
        TFS_INSERT,    TFS_INSERT,    TFS_UPSERT, TFS_UPSERT, TFS_UPDATE, TFS_UPDATE,
        TFS_INCREMENT, TFS_INCREMENT, TFS_DELETE, TFS_DELETE, 0,          0,
    };
    uint64_t *seed = &run->seed;
    struct draw_wish wish = {.keep_off = run->bulk_under_way};
    wish.operation = operations[unit_below(seed, TFS_COUNT(operations))];
    wish.operation = run->only_updates ? TFS_UPDATE : wish.operation;
    wish.replace = run->bulk_under_way == 0 && !run->only_updates && draw_one_in(seed, 30);
    wish.operation = wish.replace ? TFS_INSERT : wish.operation;
    wish.lines = wish.replace ? unit_below(seed, most_lines + 1) : draw_size(seed, most_lines);
    wish.careless = draw_one_in(seed, attempt->bulk ? 3 : 5);
    struct model_batch *batch = &attempt->batch;
    batch->number = ++run->batches;
    draw_batch(seed, &run->model, wish, batch);
    if (draw_one_in(seed, 12) && run->bulk_under_way == 0) {
        size_t commit = model_latest(&run->model);
        commit -= commit > 0 && draw_one_in(seed, 2);
        batch->options.expected_version = run->model.commits.items[commit].version;
    }
    if (batch->count > 0 || (wish.replace && !attempt->bulk))
        return true;
    tfs_arena_destroy(&batch->arena);
    return false;
}

void run_small_batch(struct run *run)
{
    enum {
        MAX_SMALL_LINES = 200
    };
    struct attempt attempt = {0};
    if (!draw_attempt(run, TFS_MIN(run->model.keys.count, (size_t)MAX_SMALL_LINES), &attempt))
        return;
    send_by_client(run, &attempt);
    judge(run, &attempt);
}

void run_given_batch(struct run *run, struct model_batch batch)
{
    struct attempt attempt = {.batch = batch};
    attempt.batch.number = ++run->batches;
    send_by_client(run, &attempt);
    judge(run, &attempt);
}

void run_staged_batch(struct run *run)
{
    struct attempt attempt = {.bulk = true};
    if (!draw_attempt(run, run->model.keys.count, &attempt))
        return;
    send_staged(run, &attempt);
    judge(run, &attempt);
}

void run_long_batch(struct run *run)
{
    const struct tfs_schema *schema = run->model.schema;
    size_t row_bytes = 0;
    for (size_t i = 0; i < schema->column_count; i++)
        row_bytes += tfs_storage_bytes(tfs_type_storage(schema->columns[i].type));
    assert(row_bytes > 0);
    struct attempt attempt = {.batch.number = ++run->batches, .bulk = true};
    struct draw_wish wish = {.lines = LONG_BATCH_BYTES / row_bytes, .plain = true};
    draw_batch(&run->seed, &run->model, wish, &attempt.batch);
    send_by_client(run, &attempt);
    judge(run, &attempt);

    struct tfs_layout *layout = tfs_tablet_layout(run->rig->replica->tablet);
    assert_true(tfs_layout_memory(layout, TFS_ACTIVE) == 0 || rig_tablet_count(run->rig) > 1);
    tfs_layout_release(layout);
    run_note(run, "bulk", "through the client");
}
