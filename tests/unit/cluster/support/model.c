#include "unit/cluster/support/model.h"

#include "column/key.h"
#include "support/unit.h"

#include <assert.h>

#define NO_FAULT MODEL_FAULTS

void *model_allocate(struct tfs_arena *arena, size_t count, size_t size)
{
    void *items = tfs_arena_array(arena, count, size);
    if (items == NULL)
        abort();
    return items;
}

void model_destroy(struct model *model)
{
    tfs_schema_release(model->schema);
    free(model->keys.items);
    free(model->commits.items);
    tfs_arena_destroy(&model->arena);
}

static int compare_keys(const struct tfs_schema *schema, const union tfs_value *a,
                        const union tfs_value *b)
{
    int order = 0;
    for (size_t i = 0; order == 0 && i < schema->key_count; i++)
        order =
            tfs_value_compare(tfs_type_storage(schema->columns[schema->key[i]].type), a[i], b[i]);
    return order;
}

static struct model_key *make_key(struct model *model, const union tfs_value *values)
{
    size_t count = model->schema->key_count;
    struct model_key *key = model_allocate(&model->arena, 1, sizeof *key);
    key->values = model_allocate(&model->arena, count, sizeof *values);
    memcpy(key->values, values, count * sizeof *values);
    struct tfs_buffer encoded = {0};
    tfs_key_encode(model->schema, values, &encoded);
    key->encoded = tfs_buffer_slice(&encoded);
    assert_true(tfs_arena_keep(&model->arena, &key->encoded));
    tfs_buffer_destroy(&encoded);
    return key;
}

struct model_key *model_key(struct model *model, const union tfs_value *values)
{
    struct tfs_error error;
    OK(TFS_RESERVE(&model->keys, 1, &error));
    struct model_key **keys = model->keys.items;
    size_t low = 0;
    for (size_t high = model->keys.count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare_keys(model->schema, keys[middle]->values, values);
        if (order == 0)
            return keys[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    memmove(&keys[low + 1], &keys[low], (model->keys.count++ - low) * sizeof(struct model_key *));
    return keys[low] = make_key(model, values);
}

const struct tfs_datum *model_row(const struct model_key *key, size_t commit)
{
    const struct model_state *state = key->newest;
    while (state != NULL && state->commit > commit)
        state = state->older;
    return state == NULL ? NULL : state->values;
}

enum tfs_operation model_batch_operation(const struct model_batch *batch)
{
    for (size_t i = 1; i < batch->count; i++) {
        if (batch->lines[i].operation != batch->lines[0].operation)
            return 0;
    }
    return batch->count == 0 ? 0 : batch->lines[0].operation;
}

tfs_int128 model_highest(struct tfs_type type)
{
    static const int64_t highest[TFS_BINARY + 1] = {[TFS_TINYINT] = INT8_MAX,
                                                    [TFS_SMALLINT] = INT16_MAX,
                                                    [TFS_INT] = INT32_MAX,
                                                    [TFS_BIGINT] = INT64_MAX};
    assert(type.kind < TFS_COUNT(highest));
    if (type.kind != TFS_DECIMAL)
        return highest[type.kind];
    tfs_int128 power = 1;
    for (int digit = 0; digit < type.precision; digit++)
        power *= 10;
    return power - 1;
}

/* False if the sum does not fit. */
static bool add(struct tfs_type type, struct tfs_datum *to, struct tfs_datum amount)
{
    enum tfs_storage storage = tfs_type_storage(type);
    if (to->state != TFS_SET) {
        *to = amount;
        return true;
    }
    if (storage == TFS_STORE_REAL) {
        to->value.real += amount.value.real;
        return true;
    }
    tfs_int128 sum = storage == TFS_STORE_WIDE
                         ? to->value.wide + amount.value.wide
                         : (tfs_int128)to->value.integer + amount.value.integer;
    if (sum > model_highest(type) || sum < -model_highest(type) - (type.kind != TFS_DECIMAL))
        return false;
    if (storage == TFS_STORE_WIDE)
        to->value.wide = sum;
    else
        to->value.integer = (int64_t)sum;
    return true;
}

static struct tfs_datum *copy_row(struct model *model, const struct tfs_datum *row)
{
    const struct tfs_schema *schema = model->schema;
    struct tfs_datum *copy = model_allocate(&model->arena, schema->column_count, sizeof *copy);
    for (size_t i = 0; i < schema->column_count; i++)
        copy[i] = row != NULL ? row[i] : schema->columns[i].default_value;
    return copy;
}

/* As part of the commit that is being tried. */
static void set_row(struct model *model, struct model_key *key, struct tfs_datum *values)
{
    struct model_state *state = model_allocate(&model->arena, 1, sizeof *state);
    *state = (struct model_state){key->newest, model->commits.count, values};
    if (key->newest != NULL && key->newest->commit == state->commit)
        state->older = key->newest->older;
    key->newest = state;
}

static enum model_fault apply_line(struct model *model, const struct model_line *line)
{
    const struct tfs_schema *schema = model->schema;
    const struct tfs_datum *before = model_row(line->key, model->commits.count);
    if (line->operation == TFS_DELETE) {
        set_row(model, line->key, NULL);
        return NO_FAULT;
    }
    if (line->operation == TFS_INSERT && before != NULL)
        return MODEL_DUPLICATE;
    if (line->operation == TFS_UPDATE && before == NULL)
        return MODEL_MISSING;
    struct tfs_datum *row = copy_row(model, before);
    bool increments = line->operation == TFS_INCREMENT;
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct tfs_column *column = &schema->columns[i];
        struct tfs_datum given = line->values[i];
        if (given.state == TFS_ABSENT || (increments && given.state == TFS_NULL))
            given = row[i];
        else if (increments && before != NULL && !column->in_key) {
            if (!add(column->type, &row[i], given))
                return MODEL_OVERFLOW;
            given = row[i];
        }
        if (column->not_null && given.state != TFS_SET)
            return MODEL_NOT_NULL;
        row[i] = given;
    }
    set_row(model, line->key, row);
    return NO_FAULT;
}

/* True if the line is bad whatever the table holds. */
static bool breaks_not_null(const struct tfs_schema *schema, const struct model_line *line)
{
    if (line->operation == TFS_DELETE || line->operation == TFS_INCREMENT)
        return false;
    for (size_t i = 0; i < schema->visible_count; i++) {
        const struct tfs_column *column = &schema->columns[i];
        enum tfs_state state = line->values[i].state;
        if (state == TFS_ABSENT && line->operation == TFS_INSERT)
            state = column->default_value.state;
        if (column->not_null && state == TFS_NULL)
            return true;
    }
    return false;
}

static void note(struct model_verdict *verdict, enum model_fault fault, size_t line)
{
    if (fault == NO_FAULT)
        return;
    if (verdict->faults == 0)
        *verdict = (struct model_verdict){.first = fault, .line = line};
    verdict->faults |= 1U << fault;
}

static void try_lines(struct model *model, const struct model_batch *batch,
                      struct model_verdict *verdict)
{
    for (size_t i = 0; batch->options.replace && i < model->keys.count; i++) {
        if (model_row(model->keys.items[i], model_latest(model)) != NULL)
            set_row(model, model->keys.items[i], NULL);
    }
    for (size_t i = 0; i < batch->count; i++)
        note(verdict, apply_line(model, &batch->lines[i]), i + 1);
    for (size_t i = 0; verdict->faults != 0 && i < model->keys.count; i++) {
        struct model_key *key = model->keys.items[i];
        if (key->newest != NULL && key->newest->commit == model->commits.count)
            key->newest = key->newest->older;
    }
}

struct model_verdict model_apply(struct model *model, const struct model_batch *batch,
                                 uint64_t version)
{
    static const char *const names[] = {"changes", "insert",    "upsert",
                                        "update",  "increment", "delete"};
    struct model_verdict verdict = {0};
    for (size_t i = 0; i < batch->count; i++) {
        if (breaks_not_null(model->schema, &batch->lines[i])) {
            note(&verdict, MODEL_NOT_NULL, i + 1);
            return verdict;
        }
    }
    uint64_t expected = batch->options.expected_version;
    if (expected != 0 && expected != model->commits.items[model_latest(model)].version)
        note(&verdict, MODEL_STALE, 0);
    try_lines(model, batch, &verdict);

    struct tfs_error error;
    const char *name = batch->options.replace ? "replace" : names[model_batch_operation(batch)];
    struct model_commit commit = {version, name, batch->count, model->running_us};
    if (verdict.faults == 0)
        OK(TFS_PUSH(&model->commits, commit, &error));
    return verdict;
}
