#include "fs/read/feed.h"

#include "cluster/client/snapshot.h"
#include "column/past.h"
#include "format/print/printer.h"
#include "meta/spans.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    MAX_LOOKS = 16
};

struct tfs_change_feed {
    struct tfs_client *client;
    const struct tfs_table *table;
    uint32_t user;
    uint32_t first_later_family_id;  /* the open has authorised those below it */
    const struct tfs_schema *schema; /* at the place; the next four are made for it */
    struct tfs_printer *writer;
    struct tfs_arena arena;
    uint32_t *column_ids;
    struct tfs_vector *vectors; /* `_version`, then the columns of the batch being written */
    struct tfs_batch *versions; /* holds the values of `_version` */

    /* The place: every commit up to `version` has been written, and of the next one, the partitions
     * before `partition` and that one's keys below `lower`. A split does not disturb it. */
    uint64_t version;
    size_t partition;
    struct tfs_buffer lower;
};

/* One call of tfs_change_feed_advance. */
struct advance {
    struct tfs_change_feed *feed;
    struct tfs_snapshot *snapshot;
    struct tfs_buffer *out;
    size_t wanted_bytes;
};

static bool has_enough(const struct advance *advance)
{
    return advance->out->size >= advance->wanted_bytes;
}

static int fill_versions(struct tfs_change_feed *feed, uint64_t version, size_t rows,
                         struct tfs_error *error)
{
    if (feed->versions == NULL || feed->versions->capacity < rows) {
        const struct tfs_column column = {.type.kind = TFS_BIGINT};
        struct tfs_batch *larger;
        TFS_TRY(tfs_batch_create(&column, 1, rows, 0, &larger, error));
        tfs_batch_destroy(feed->versions);
        feed->versions = larger;
    }
    struct tfs_datum datum = {.value.integer = (int64_t)version, .state = TFS_SET};
    tfs_vector_fill(&feed->versions->vectors[0], 0, rows, datum);
    feed->vectors[0] = feed->versions->vectors[0];
    return 0;
}

/* Appends the lines and moves the place past them, or does neither. */
static int write_batch(struct tfs_change_feed *feed, uint64_t version,
                       const struct tfs_batch *batch, struct tfs_buffer *out,
                       struct tfs_error *error)
{
    TFS_TRY(fill_versions(feed, version, batch->rows, error));
    memcpy(feed->vectors + 1, batch->vectors, batch->vector_count * sizeof *batch->vectors);
    struct tfs_batch lines = {.rows = batch->rows,
                              .vector_count = batch->vector_count + 1,
                              .vectors = feed->vectors,
                              .operations = batch->operations};

    /* No key lies between the last one and the same bytes followed by a zero. */
    struct tfs_buffer lower = {0};
    struct tfs_slice last = batch->keys[batch->rows - 1];
    tfs_buffer_put(&lower, last.data, last.size);
    tfs_buffer_put_u8(&lower, 0);

    size_t start = out->size;
    int code = tfs_buffer_check(&lower, error);
    if (code == 0)
        code = tfs_print_rows(feed->writer, &lines, 0, lines.rows, out, error);
    if (code != 0) {
        out->size = start;
        out->failed = false;
        tfs_buffer_destroy(&lower);
        return code;
    }
    tfs_buffer_destroy(&feed->lower);
    feed->lower = lower;
    return 0;
}

static int write_changes(struct advance *advance, uint64_t version, struct tfs_source *changes,
                         struct tfs_error *error)
{
    struct tfs_change_feed *feed = advance->feed;
    while (!has_enough(advance)) {
        const struct tfs_batch *batch;
        TFS_TRY(changes->next(changes, &batch, error));
        if (batch == NULL)
            break;
        TFS_TRY(write_batch(feed, version, batch, advance->out, error));
    }
    return 0;
}

static size_t count_columns(const struct tfs_schema *schema)
{
    return schema->visible_count + tfs_schema_has_row_key(schema);
}

static bool same_names(const struct tfs_schema *a, const struct tfs_schema *b)
{
    bool same = a != NULL && a->column_count == b->column_count;
    for (size_t i = 0; same && i < a->column_count; i++)
        same = strcmp(a->columns[i].name, b->columns[i].name) == 0;
    return same;
}

/* After a failure it can be called again. */
static int take_schema(struct tfs_change_feed *feed, const struct tfs_schema *schema,
                       struct tfs_buffer *out, struct tfs_error *error)
{
    size_t count = count_columns(schema);
    tfs_printer_destroy(feed->writer);
    feed->writer = NULL;
    tfs_arena_reset(&feed->arena);
    const char **names = TFS_ARENA_NEW(&feed->arena, const char *, count + 1);
    feed->vectors = TFS_ARENA_NEW(&feed->arena, struct tfs_vector, count + 1);
    feed->column_ids = TFS_ARENA_NEW(&feed->arena, uint32_t, count);
    if (names == NULL || feed->vectors == NULL || feed->column_ids == NULL)
        return tfs_no_memory(error);
    names[0] = "_version";
    for (size_t i = 0; i < count; i++) {
        names[i + 1] = schema->columns[i].name;
        feed->column_ids[i] = schema->columns[i].id;
    }
    TFS_TRY(tfs_printer_create(&tfs_rfc_4180, names, count + 1, true, &feed->writer, error));
    if (!same_names(feed->schema, schema))
        tfs_print_header(feed->writer, out);
    TFS_TRY(tfs_buffer_check(out, error));
    tfs_schema_release(feed->schema);
    feed->schema = tfs_schema_retain(schema);
    return 0;
}

static int write_commit(struct advance *advance, uint64_t version, struct tfs_error *error)
{
    struct tfs_change_feed *feed = advance->feed;
    const struct tfs_schema *schema = tfs_schema_at(feed->table->schema, version);
    if (schema->version != feed->schema->version)
        TFS_TRY(take_schema(feed, schema, advance->out, error));
    const struct tfs_table *map = tfs_snapshot_table(advance->snapshot);
    for (size_t i = 0; i < map->tablet_count; i++) {
        if (map->spans[i].partition < feed->partition)
            continue;
        if (map->spans[i].partition > feed->partition)
            feed->lower.size = 0;
        feed->partition = map->spans[i].partition;
        struct tfs_scan_spec spec = {.version = version,
                                     .since = feed->version,
                                     .range.lower = tfs_buffer_slice(&feed->lower),
                                     .column_ids = feed->column_ids,
                                     .column_count = count_columns(schema),
                                     .schema_version = schema->version,
                                     .with_keys = true};
        struct tfs_source *changes;
        TFS_TRY(tfs_snapshot_scan(advance->snapshot, map->tablet_ids[i], &spec, &changes, error));
        int code = write_changes(advance, version, changes, error);
        tfs_source_destroy(changes);
        if (code != 0 || has_enough(advance))
            return code;
    }
    feed->version = version;
    feed->partition = 0;
    feed->lower.size = 0;
    return 0;
}

static int write_commits(struct advance *advance, struct tfs_source *commits,
                         struct tfs_error *error)
{
    while (!has_enough(advance)) {
        const struct tfs_batch *batch;
        TFS_TRY(commits->next(commits, &batch, error));
        if (batch == NULL)
            break;
        const int64_t *versions = batch->vectors[TFS_COMMIT_VERSION].integers;
        for (size_t i = 0; i < batch->rows && !has_enough(advance); i++)
            TFS_TRY(write_commit(advance, (uint64_t)versions[i], error));
    }
    return 0;
}

/* After an ALTER. A range that it added may come before the place. */
static int look_again(struct tfs_change_feed *feed, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    tfs_client_refresh(feed->client);
    TFS_TRY(tfs_client_get(feed->client, feed->table->id, &table, error));
    size_t first = 0;
    while (feed->table->spans[first].partition < feed->partition)
        first++;
    size_t tablet = table->first_version == feed->table->first_version
                        ? tfs_table_find_tablet(table, feed->table->tablet_ids[first])
                        : TFS_NO_TABLET;
    if (tablet == TFS_NO_TABLET) {
        tfs_table_release(table);
        return tfs_fail(error, ESTALE, "the table has lost a range, or been given a new schema");
    }
    tfs_table_release(feed->table);
    feed->table = table;
    feed->partition =
        feed->partition == 0 && feed->lower.size == 0 ? 0 : table->spans[tablet].partition;
    return 0;
}

static int take_snapshot(struct tfs_change_feed *feed, uint64_t since, struct tfs_snapshot **out,
                         struct tfs_error *error)
{
    int code = tfs_client_snapshot(feed->client, feed->table, TFS_LATEST, since, out, error);
    for (int tries = 0; code == ECANCELED && tries < MAX_LOOKS; tries++) {
        TFS_TRY(look_again(feed, error));
        code = tfs_client_snapshot(feed->client, feed->table, TFS_LATEST, since, out, error);
    }
    return code;
}

/* The user's groups are not known here, so a family for a group takes a new open. */
static int check_later_families(const struct tfs_change_feed *feed, struct tfs_error *error)
{
    if (feed->user == 0 || feed->table->schema->next_family_id == feed->first_later_family_id)
        return 0;
    const struct tfs_table *table = NULL;
    tfs_client_refresh(feed->client);
    TFS_TRY(tfs_client_get(feed->client, feed->table->id, &table, error));
    bool barred = false;
    for (size_t i = 0; i < table->family_owner_count; i++) {
        const struct tfs_family_owner *own = &table->family_owners[i];
        uint32_t needed = own->ownership.user == feed->user ? S_IRUSR
                          : own->ownership.mode & (S_IXUSR | S_IXGRP | S_IXOTH)
                              ? S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH
                              : S_IRGRP | S_IROTH;
        barred |= own->family_id >= feed->first_later_family_id &&
                  (own->ownership.mode & needed) != needed;
    }
    tfs_table_release(table);
    return barred ? tfs_fail(error, EACCES,
                             "a family that was added since follow.csv was opened has an owner or "
                             "mode of its own; open the file again")
                  : 0;
}

int tfs_change_feed_advance(struct tfs_change_feed *feed, struct tfs_buffer *out,
                            size_t wanted_bytes, struct tfs_error *error)
{
    struct advance advance = {.feed = feed, .out = out, .wanted_bytes = wanted_bytes};
    if (has_enough(&advance))
        return 0;
    struct tfs_table_stat stat;
    TFS_TRY(tfs_client_stat(feed->client, feed->table, &stat, error));
    if (stat.version <= feed->version)
        return 0;

    TFS_TRY(take_snapshot(feed, feed->version, &advance.snapshot, error));
    struct tfs_source *commits = NULL;
    int code = check_later_families(feed, error);
    if (code == 0)
        code = tfs_snapshot_commits(advance.snapshot, feed->version, &commits, error);
    if (code == 0)
        code = write_commits(&advance, commits, error);
    tfs_source_destroy(commits);
    tfs_snapshot_destroy(advance.snapshot);
    return code;
}

static int start(struct tfs_change_feed *feed, struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_snapshot *now = NULL;
    TFS_TRY(take_snapshot(feed, 0, &now, error));
    feed->version = tfs_snapshot_version(now);
    tfs_snapshot_destroy(now);
    return take_schema(feed, feed->table->schema, out, error);
}

int tfs_change_feed_create(struct tfs_client *client, const struct tfs_table *table, uint32_t user,
                           struct tfs_buffer *out, struct tfs_change_feed **feed,
                           struct tfs_error *error)
{
    struct tfs_change_feed *made = calloc(1, sizeof *made);
    if (made == NULL)
        return tfs_no_memory(error);
    made->client = client;
    made->user = user;
    made->first_later_family_id = table->schema->next_family_id;
    made->table = tfs_table_retain(table);
    int code = start(made, out, error);
    if (code != 0) {
        tfs_change_feed_destroy(made);
        return code;
    }
    *feed = made;
    return 0;
}

void tfs_change_feed_destroy(struct tfs_change_feed *feed)
{
    if (feed == NULL)
        return;
    tfs_buffer_destroy(&feed->lower);
    tfs_batch_destroy(feed->versions);
    tfs_printer_destroy(feed->writer);
    tfs_arena_destroy(&feed->arena);
    tfs_schema_release(feed->schema);
    tfs_table_release(feed->table);
    free(feed);
}
