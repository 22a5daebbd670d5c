#include "engine/tablet/maintain.h"

#include "column/past.h"

int tfs_tablet_edit_stores(struct tfs_tablet *tablet, tfs_store_editor *edit, void *context,
                           struct tfs_error *error)
{
    struct tfs_layout *edited[TFS_STORES] = {0};
    int code = 0;
    for (size_t store = 0; code == 0 && store < TFS_STORES; store++) {
        code = tfs_layout_copy(tablet->stores[store], &edited[store], error);
        if (code == 0)
            code = edit(context, store, edited[store], error);
        if (code == 0)
            code = tfs_layout_seal(edited[store], error);
    }
    if (code == 0)
        tfs_tablet_switch(tablet, edited);
    for (size_t store = 0; store < TFS_STORES; store++)
        tfs_layout_release(edited[store]);
    return code;
}

struct tfs_horizon tfs_tablet_horizon(struct tfs_tablet *tablet, const struct tfs_layout *layout,
                                      size_t store, struct tfs_buffer *min_key)
{
    tfs_lock(&tablet->lock);
    tfs_history_advance(&tablet->history, tfs_tablet_history_us(tablet), tablet->applied.version,
                        tfs_monotonic_us(tablet->site.runtime));
    uint64_t floor = tablet->history.floor;
    const struct tfs_schema *saved = tablet->saved.schema;
    struct tfs_horizon horizon = {.floor = floor};
    if (saved != NULL) {
        horizon.schema_version = saved->version;
        horizon.floor_schema_version = tfs_schema_version_at(saved, floor);
    }
    tfs_unlock(&tablet->lock);
    if (store == TFS_ROW_STORE)
        return horizon;
    min_key->size = 0;
    tfs_commits_key_after(layout, floor, min_key);
    return (struct tfs_horizon){.min_key = min_key->failed ? (struct tfs_slice){0}
                                                           : tfs_buffer_slice(min_key)};
}

int tfs_checkpoint_schema_to_write(const struct tfs_checkpoint *checkpoint,
                                   const struct tfs_layout *layout, size_t store, uint64_t floor,
                                   const struct tfs_schema **out, struct tfs_error *error)
{
    const struct tfs_schema *schema = store == TFS_ROW_STORE ? checkpoint->schema : layout->schema;
    return tfs_schema_for_store(schema, schema->version, tfs_schema_version_at(schema, floor), out,
                                error);
}
