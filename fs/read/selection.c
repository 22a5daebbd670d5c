#include "fs/read/selection.h"

#include "column/partition.h"
#include "column/prune.h"

#include <inttypes.h>

int tfs_selection_spec(const struct tfs_selection *selection, uint64_t version,
                       struct tfs_arena *arena, struct tfs_scan_spec *out, struct tfs_error *error)
{
    const struct tfs_schema *schema = selection->table->schema;
    bool named = selection->column_count > 0;
    size_t count = named ? selection->column_count : schema->visible_count;
    bool adds_row =
        tfs_schema_has_row_key(schema) && (selection->since != 0 || selection->with.rowid);
    uint32_t *ids = TFS_ARENA_NEW(arena, uint32_t, count + 1);
    *out = (struct tfs_scan_spec){.version = version,
                                  .since = selection->since,
                                  .filter = selection->filter,
                                  .cells = selection->cells};
    struct tfs_family_set families = selection->cells.families;
    uint32_t *family_ids = TFS_ARENA_NEW(arena, uint32_t, families.count);
    if (ids == NULL || family_ids == NULL || !tfs_filter_keep(arena, &out->filter))
        return tfs_no_memory(error);
    if (families.count > 0)
        out->cells.families.ids =
            memcpy(family_ids, families.ids, families.count * sizeof *family_ids);
    for (size_t i = 0; i < count; i++) {
        ids[i] = named ? selection->column_ids[i] : schema->columns[i].id;
        adds_row &= ids[i] != TFS_ROW_COLUMN_ID;
    }
    ids[count] = TFS_ROW_COLUMN_ID;
    out->column_ids = ids;
    out->column_count = count + adds_row;
    return 0;
}

int tfs_selection_tablets(const struct tfs_selection *selection, struct tfs_arena *arena,
                          const uint64_t **ids, size_t *count, struct tfs_error *error)
{
    const struct tfs_table *table = selection->table;
    bool wanted[TFS_MAX_PARTITIONS];
    bool known = selection->tablet_id == 0;
    uint64_t *chosen = TFS_ARENA_NEW(arena, uint64_t, table->tablet_count);
    if (chosen == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_prune_partitions(selection->filter, table->schema, wanted, error));
    *ids = chosen;
    *count = 0;
    for (size_t i = 0; i < table->tablet_count; i++) {
        if (selection->tablet_id != 0 && table->tablet_ids[i] != selection->tablet_id)
            continue;
        known = true;
        if (wanted[table->spans[i].partition] && !(selection->limited && selection->limit == 0))
            chosen[(*count)++] = table->tablet_ids[i];
    }
    return known ? 0 : tfs_fail(error, ENOENT, "there is no tablet %" PRIu64, selection->tablet_id);
}

int tfs_selection_snapshot(struct tfs_client *client, const struct tfs_selection *selection,
                           const uint64_t **tablet_ids, size_t *count, struct tfs_snapshot **out,
                           struct tfs_error *error)
{
    const struct tfs_table *table = selection->table;
    if (selection->one_rowset)
        return tfs_client_snapshot_tablet(client, table, selection->tablet_id, out, error);
    TFS_TRY(tfs_client_snapshot_some(client, table, *tablet_ids, *count, selection->version,
                                     selection->since, out, error));
    if (*count > 0)
        *tablet_ids = tfs_snapshot_tablets(*out, count);
    return 0;
}

int tfs_selection_format(const struct tfs_selection *selection, struct tfs_text_format *out,
                         struct tfs_error *error)
{
    return tfs_text_format_init(selection->syntax, &selection->with, out, error);
}

/* A limit lets the scan stop early, which `limit/1/count` is for. */
static int count_first(struct tfs_snapshot *snapshot, uint64_t tablet_id, struct tfs_scan_spec spec,
                       uint64_t *rows, struct tfs_error *error)
{
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch = NULL;
    spec.limit -= *rows;
    int code = tfs_snapshot_scan(snapshot, tablet_id, &spec, &source, error);
    while (code == 0 && (code = source->next(source, &batch, error)) == 0 && batch != NULL)
        *rows += batch->rows;
    tfs_source_destroy(source);
    return code;
}

static int count_rows(struct tfs_snapshot *snapshot, const struct tfs_selection *selection,
                      const uint64_t *ids, size_t count, uint64_t *rows, struct tfs_error *error)
{
    struct tfs_scan_spec spec = {.version = tfs_snapshot_version(snapshot),
                                 .filter = selection->filter,
                                 .limit = selection->limited ? selection->limit : 0,
                                 .cells = selection->cells};
    /* What a wide table stores is more than it shows. */
    bool scans = spec.filter.count > 0 || tfs_schema_is_wide(selection->table->schema);
    if (count > 0 && !scans)
        TFS_TRY(tfs_snapshot_count(snapshot, rows, error));
    else if (count > 0 && !selection->limited)
        TFS_TRY(tfs_snapshot_count_matching(snapshot, &spec, rows, error));
    for (size_t i = 0; scans && i < count && *rows < spec.limit; i++)
        TFS_TRY(count_first(snapshot, ids[i], spec, rows, error));
    *rows = selection->limited ? TFS_MIN(*rows, spec.limit) : *rows;
    return 0;
}

int tfs_selection_count(struct tfs_client *client, const struct tfs_selection *selection,
                        uint64_t *rows, uint64_t *version, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_snapshot *snapshot = NULL;
    const uint64_t *ids = NULL;
    size_t count = 0;
    *rows = 0;
    int code = tfs_selection_tablets(selection, &arena, &ids, &count, error);
    if (code == 0)
        code = tfs_selection_snapshot(client, selection, &ids, &count, &snapshot, error);
    if (code == 0) {
        *version = tfs_snapshot_version(snapshot);
        code = count_rows(snapshot, selection, ids, count, rows, error);
    }
    tfs_snapshot_destroy(snapshot);
    tfs_arena_destroy(&arena);
    return code;
}
