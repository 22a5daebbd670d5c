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
    *out = (struct tfs_scan_spec){
        .version = version, .since = selection->since, .filter = selection->filter};
    if (ids == NULL || !tfs_filter_keep(arena, &out->filter))
        return tfs_no_memory(error);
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
        if (wanted[i] && !(selection->limited && selection->limit == 0))
            chosen[(*count)++] = table->tablet_ids[i];
    }
    return known ? 0 : tfs_fail(error, ENOENT, "there is no tablet %" PRIu64, selection->tablet_id);
}
