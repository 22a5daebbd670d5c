/* An ALTER changes no stored byte. Cells and chunks say which type they have, and readers convert.
 */
#include "column/family.h"
#include "column/past.h"
#include "engine/scan/scan.h"
#include "engine/tablet/state.h"

static int switch_schema(struct tfs_tablet *tablet, const struct tfs_schema *schema,
                         struct tfs_error *error)
{
    struct tfs_layout *edited[TFS_STORES] = {0};
    TFS_TRY(tfs_layout_copy(tablet->stores[TFS_ROW_STORE], &edited[TFS_ROW_STORE], error));
    struct tfs_layout *layout = edited[TFS_ROW_STORE];
    tfs_schema_release(layout->schema);
    layout->schema = tfs_schema_retain(schema);
    int code = tfs_layout_seal(layout, error);
    if (code != 0) {
        tfs_layout_release(layout);
        return code;
    }
    tfs_tablet_switch(tablet, edited);
    tfs_lock(&tablet->lock);
    const struct tfs_schema *old = tablet->applied.schema;
    tablet->applied.schema = tfs_schema_retain(schema);
    /* Compactions go by the schema of the last flush. */
    tablet->manifest_stale = true;
    tfs_unlock(&tablet->lock);
    tfs_schema_release(old);
    return 0;
}

/* A family that is dropped goes as the rows of a replace do, so the past can still be read. */
static int drop_families(struct tfs_tablet *tablet, const struct tfs_schema *next, uint64_t version,
                         uint64_t *rows, struct tfs_error *error)
{
    const struct tfs_schema *schema = tablet->applied.schema;
    uint32_t ids[TFS_MAX_FAMILIES];
    struct tfs_family_set dropped = {ids, 0};
    for (size_t i = 0; i < schema->family_count; i++) {
        if (tfs_schema_family_by_id(next, schema->families[i].id) == NULL)
            ids[dropped.count++] = schema->families[i].id;
    }
    if (dropped.count == 0)
        return 0;
    uint64_t count = 0;
    TFS_TRY(
        tfs_scan_count_families(tablet->stores[TFS_ROW_STORE], version, dropped, &count, error));
    *rows -= count;
    struct tfs_family_choice choice;
    tfs_families_choose(schema, dropped, (struct tfs_filter){0}, &choice);
    return tfs_tablet_remove_rows(tablet, &choice, version, error);
}

int tfs_tablet_apply_alter(struct tfs_tablet *tablet, struct tfs_slice schema, uint64_t version,
                           uint64_t *rows, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(schema);
    const struct tfs_schema *undated = NULL;
    const struct tfs_schema *dated = NULL;
    int code = tfs_schema_decode(&cursor, &undated, error);
    if (code == 0)
        code = tfs_schema_date(undated, version, &dated, error);
    if (code == 0)
        code = drop_families(tablet, dated, version, rows, error);
    if (code == 0)
        code = switch_schema(tablet, dated, error);
    tfs_schema_release(undated);
    tfs_schema_release(dated);
    return code;
}
