/* An ALTER changes no stored byte. Cells and chunks say which type they have, and readers convert.
 */
#include "column/past.h"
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

int tfs_tablet_apply_alter(struct tfs_tablet *tablet, struct tfs_slice schema, uint64_t version,
                           struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(schema);
    const struct tfs_schema *undated = NULL;
    const struct tfs_schema *dated = NULL;
    int code = tfs_schema_decode(&cursor, &undated, error);
    if (code == 0)
        code = tfs_schema_date(undated, version, &dated, error);
    if (code == 0)
        code = switch_schema(tablet, dated, error);
    tfs_schema_release(undated);
    tfs_schema_release(dated);
    return code;
}
