/* A flush freezes every memory store at one entry of the log, so the manifest is the whole state at
 * that entry, and each later one is replayed exactly once. */
#include "engine/compact/flush.h"
#include "engine/tablet/maintain.h"
#include "engine/tablet/partial_flush.h"

static int rotate(void *context, size_t store, struct tfs_layout *layout, struct tfs_error *error)
{
    (void)context, (void)store;
    return tfs_layout_rotate(layout, error);
}

bool tfs_tablet_has_frozen(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    bool frozen = tablet->stores[TFS_ROW_STORE]->rows[TFS_FROZEN] != NULL;
    tfs_unlock(&tablet->lock);
    return frozen;
}

/* With `applying` held. */
static int take_checkpoint(struct tfs_tablet *tablet, struct tfs_error *error)
{
    struct tfs_checkpoint *frozen = &tablet->frozen;
    TFS_TRY(tfs_checkpoint_copy(frozen, &tablet->applied, error));
    frozen->ledger.size = 0;
    tfs_lock(&tablet->lock);
    tfs_ledger_encode(&frozen->ledger, &tablet->ledger);
    tfs_unlock(&tablet->lock);
    TFS_TRY(tfs_buffer_check(&frozen->ledger, error));
    return tfs_tablet_list_kept(tablet, &tablet->frozen_stagings, error);
}

/* `due` says that it took a checkpoint. The stores are frozen unless no entry came since the last,
 * and that carried nothing. */
static int freeze(struct tfs_tablet *tablet, bool *due, struct tfs_error *error)
{
    tfs_lock(&tablet->applying);
    tfs_lock(&tablet->lock);
    bool broken = tablet->broken;
    bool advanced = tablet->applied.index != tablet->flushed.index || tablet->carried.size > 0;
    *due = advanced || tfs_tablet_wants_saving(tablet);
    tablet->manifest_stale = false;
    tfs_unlock(&tablet->lock);
    int code = broken ? tfs_fail(error, EIO, "the tablet has failed") : 0;
    if (code == 0 && *due)
        code = take_checkpoint(tablet, error);
    if (code == 0 && advanced) {
        code = tfs_tablet_edit_stores(tablet, rotate, NULL, error);
        for (size_t store = 0; code == 0 && store < TFS_STORES; store++)
            tfs_memstore_freeze(tablet->stores[store]->rows[TFS_FROZEN]);
    }
    tfs_unlock(&tablet->applying);
    return code;
}

static int save_checkpoint(struct tfs_tablet *tablet, struct tfs_error *error)
{
    struct tfs_checkpoint old = tablet->flushed;
    tablet->flushed = tablet->frozen;
    tablet->frozen = old;
    tfs_stagings_destroy(&tablet->flushed_stagings);
    tablet->flushed_stagings = tablet->frozen_stagings;
    tablet->frozen_stagings = (tfs_stagings){0};
    tablet->bulk_unflushed = false;
    return tfs_tablet_save(tablet, error);
}

static int publish_flush(void *flushes, size_t store, struct tfs_layout *layout,
                         struct tfs_error *error)
{
    return tfs_flush_publish((struct tfs_flush *)flushes + store, layout, error);
}

static int flush_frozen(struct tfs_tablet *tablet, size_t quiet_bytes, struct tfs_error *error)
{
    struct tfs_flush flushes[TFS_STORES] = {0};
    struct tfs_buffer min_key = {0};
    int code = 0;
    for (size_t store = 0; code == 0 && store < TFS_STORES; store++) {
        struct tfs_layout *layout = tfs_tablet_store(tablet, store);
        uint64_t floor = tfs_tablet_horizon(tablet, layout, store, &min_key).floor;
        const struct tfs_schema *schema = NULL;
        code =
            tfs_checkpoint_schema_to_write(&tablet->frozen, layout, store, floor, &schema, error);
        if (code == 0 && store == TFS_ROW_STORE)
            code = tfs_carry_choose(layout->rows[TFS_FROZEN], tablet->frozen.schema, quiet_bytes,
                                    &flushes[store].carry, error);
        if (code == 0)
            code = tfs_flush_write(&tablet->site, layout, schema, floor, &flushes[store], error);
        tfs_schema_release(schema);
        tfs_layout_release(layout);
    }
    /* A failed fsync may drop what was written, so readers keep the old rows until it has worked.
     */
    if (code == 0)
        code = tfs_blocks_sync(tablet->site.blocks, error);
    if (code == 0) {
        tfs_lock(&tablet->applying);
        code = tfs_tablet_edit_stores(tablet, publish_flush, flushes, error);
        tfs_unlock(&tablet->applying);
    }
    if (code == 0) {
        struct tfs_buffer *carried = &flushes[TFS_ROW_STORE].carry.rows;
        tfs_buffer_destroy(&tablet->carried);
        tablet->carried = *carried;
        *carried = (struct tfs_buffer){0};
    }
    for (size_t store = 0; store < TFS_STORES; store++)
        tfs_flush_destroy(&flushes[store]);
    tfs_buffer_destroy(&min_key);
    return code != 0 ? code : save_checkpoint(tablet, error);
}

static int flush(struct tfs_tablet *tablet, size_t quiet_bytes, struct tfs_error *error)
{
    /* A flush that failed left its stores frozen. */
    if (tfs_tablet_has_frozen(tablet))
        TFS_TRY(flush_frozen(tablet, quiet_bytes, error));
    /* If what was carried is itself enough to start a flush, carrying it again would never end. */
    if (tfs_tablet_stat(tablet).applied_index == tablet->flushed.index)
        quiet_bytes = 0;
    bool due;
    TFS_TRY(freeze(tablet, &due, error));
    if (tfs_tablet_has_frozen(tablet))
        return flush_frozen(tablet, quiet_bytes, error);
    return due ? save_checkpoint(tablet, error) : 0;
}

int tfs_tablet_flush_in_turn(struct tfs_tablet *tablet, struct tfs_error *error)
{
    return flush(tablet, 0, error);
}

int tfs_tablet_flush_busy(struct tfs_tablet *tablet, size_t quiet_bytes, bool wait,
                          struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_take_turn(tablet, wait, error));
    int code = flush(tablet, quiet_bytes, error);
    tfs_tablet_end_turn(tablet);
    return code;
}

int tfs_tablet_flush(struct tfs_tablet *tablet, bool wait, struct tfs_error *error)
{
    return tfs_tablet_flush_busy(tablet, 0, wait, error);
}
