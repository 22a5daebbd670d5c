#include "cluster/client/matching.h"

#include "cluster/client/snapshot.h"
#include "meta/spans.h"

#define LAG_PAUSE_US (20 * TFS_MILLISECOND_US)

/* Only a lost leader or lease lets a rival in between the reading and the commit. */
enum {
    MAX_READINGS = 4
};

/* Of the batch's tablets, with the columns that an ALTER may have given them since it began. */
static int take_snapshot(struct tfs_shares *shares, struct tfs_snapshot **out,
                         struct tfs_error *error)
{
    struct tfs_client *client = shares->party.client;
    const struct tfs_table *now = NULL;
    const struct tfs_table *table = NULL;
    int code = tfs_client_snapshot(client, shares->table, TFS_LATEST, 0, out, error);
    if (code != ECANCELED)
        return code;
    tfs_client_refresh(client);
    TFS_TRY(tfs_client_get(client, shares->table->id, &now, error));
    if (now->first_version == shares->table->first_version &&
        (code = tfs_table_with_columns(shares->table, now->schema, &table, error)) == 0)
        code = tfs_client_snapshot(client, table, TFS_LATEST, 0, out, error);
    tfs_table_release(table);
    tfs_table_release(now);
    return code;
}

/* A follower may not have come as far as the leaders that are held. */
static int snapshot_from(struct tfs_shares *shares, uint64_t version, struct tfs_snapshot **out,
                         struct tfs_error *error)
{
    struct tfs_client *client = shares->party.client;
    struct tfs_monitor pause;
    tfs_monitor_init(&pause, client->runtime->env);
    for (int64_t deadline_us = tfs_router_deadline(client->router);;) {
        TFS_TRY(take_snapshot(shares, out, error));
        if (tfs_snapshot_version(*out) >= version)
            return 0;
        tfs_snapshot_destroy(*out);
        int64_t now_us = tfs_monotonic_us(client->runtime);
        if (now_us >= deadline_us)
            return tfs_fail(error, ETIMEDOUT, "no replica caught up with its leader in time");
        tfs_lock(&pause);
        tfs_wait_until(&pause, now_us + LAG_PAUSE_US);
        tfs_unlock(&pause);
    }
}

static int add_deletes(struct tfs_pile *deletes, const struct tfs_batch *found, size_t start,
                       size_t count, struct tfs_error *error)
{
    const struct tfs_schema *schema = deletes->shares->table->schema;
    struct tfs_batch *piece = NULL;
    TFS_TRY(tfs_batch_create(schema->columns, schema->column_count, count,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &piece, error));
    for (size_t i = 0; i < schema->column_count; i++) {
        if (!schema->columns[i].in_key)
            tfs_vector_fill(&piece->vectors[i], 0, count, (struct tfs_datum){.state = TFS_ABSENT});
    }
    for (; piece->rows < count; piece->rows++) {
        size_t row = piece->rows;
        for (size_t i = 0; i < schema->key_count; i++)
            tfs_vector_put(&piece->vectors[schema->key[i]], row,
                           tfs_vector_get(&found->vectors[i], start + row));
        piece->keys[row] = found->keys[start + row];
        piece->operations[row] = TFS_DELETE;
        piece->lines[row] = deletes->lines + row + 1;
    }
    int code = tfs_batch_own_bytes(piece, 0, error);
    if (code == 0)
        return tfs_pile_add(deletes, piece, error);
    tfs_batch_destroy(piece);
    return code;
}

static int drain(struct tfs_source *source, struct tfs_pile *deletes, struct tfs_error *error)
{
    size_t capacity = tfs_page_capacity(deletes->shares->table->schema->column_count);
    for (const struct tfs_batch *found;;) {
        TFS_TRY(source->next(source, &found, error));
        if (found == NULL)
            return 0;
        for (size_t start = 0; start < found->rows; start += capacity)
            TFS_TRY(
                add_deletes(deletes, found, start, TFS_MIN(capacity, found->rows - start), error));
    }
}

static int list_matches(struct tfs_snapshot *snapshot, const struct tfs_write_options *options,
                        struct tfs_pile *deletes, struct tfs_error *error)
{
    const struct tfs_shares *shares = deletes->shares;
    const struct tfs_schema *schema = shares->table->schema;
    struct tfs_arena arena = {0};
    uint32_t *ids = TFS_ARENA_NEW(&arena, uint32_t, schema->key_count);
    if (ids == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < schema->key_count; i++)
        ids[i] = schema->columns[schema->key[i]].id;
    struct tfs_scan_spec spec = {.version = TFS_LATEST,
                                 .column_ids = ids,
                                 .column_count = schema->key_count,
                                 .with_keys = true,
                                 .filter = options->filter,
                                 .cells.families = options->families};
    int code = 0;
    const struct tfs_table *map = tfs_snapshot_table(snapshot);
    for (size_t i = 0; code == 0 && i < map->tablet_count; i++) {
        struct tfs_source *source = NULL;
        if (!shares->needed[map->spans[i].partition])
            continue;
        code = tfs_snapshot_scan(snapshot, map->tablet_ids[i], &spec, &source, error);
        if (code == 0)
            code = drain(source, deletes, error);
        tfs_source_destroy(source);
    }
    tfs_arena_destroy(&arena);
    return code;
}

/* The hold is only the leaders' memory. It is the condition on the version that makes it safe. */
static int hold_and_read(struct tfs_pile *deletes, const struct tfs_write_options *options,
                         uint64_t expected, struct tfs_error *error)
{
    struct tfs_shares *shares = deletes->shares;
    struct tfs_command *command = &shares->party.request.command;
    struct tfs_snapshot *snapshot = NULL;
    uint64_t version = 0;
    command->expected_version = expected;
    TFS_TRY(tfs_shares_hold(shares, &version, error));
    TFS_TRY(snapshot_from(shares, version, &snapshot, error));
    version = tfs_snapshot_version(snapshot);
    command->expected_version = expected != 0 ? TFS_MIN(expected, version) : version;
    int code = list_matches(snapshot, options, deletes, error);
    tfs_snapshot_destroy(snapshot);
    return code;
}

static int commit_both(struct tfs_pile *deletes, struct tfs_pile *lines, uint64_t *version,
                       struct tfs_error *error)
{
    struct tfs_shares *shares = lines->shares;
    if (deletes->lines + lines->lines == 0)
        return 0;
    if (shares->bulk) {
        TFS_TRY(tfs_pile_stage(deletes, error));
        TFS_TRY(tfs_pile_stage(lines, error));
    } else if (deletes->small == NULL) {
        TFS_TRY(tfs_shares_fill(shares, lines->small, error));
    } else {
        memset(deletes->small->lines, 0, deletes->small->rows * sizeof *deletes->small->lines);
        if (lines->small != NULL)
            TFS_TRY(tfs_pile_append(deletes, lines->small, error));
        TFS_TRY(tfs_shares_fill(shares, deletes->small, error));
    }
    enum tfs_operation operation = lines->lines == 0 ? TFS_DELETE : TFS_MIXED;
    if (deletes->lines == 0 && !tfs_schema_is_wide(shares->table->schema))
        operation = TFS_INSERT;
    return tfs_shares_commit(shares, operation, deletes->lines + lines->lines, version, error);
}

int tfs_matching_commit(struct tfs_pile *lines, const struct tfs_write_options *options,
                        uint64_t *version, struct tfs_error *error)
{
    struct tfs_shares *shares = lines->shares;
    uint64_t expected = shares->party.request.command.expected_version;
    TFS_TRY(tfs_shares_need(shares, options->filter, error));
    if (shares->bulk) {
        TFS_TRY(tfs_pile_stage(lines, error));
        TFS_TRY(tfs_stager_finish(&shares->stager, error));
    }
    for (int reading = 1;; reading++) {
        struct tfs_pile deletes = {.shares = shares};
        int code = hold_and_read(&deletes, options, expected, error);
        if (code == 0)
            code = commit_both(&deletes, lines, version, error);
        tfs_pile_destroy(&deletes);
        if (code != ECANCELED || expected != 0 || shares->bulk || reading == MAX_READINGS)
            return code;
        tfs_shares_start_over(shares);
    }
}
