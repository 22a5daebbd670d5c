/* A tablet's life, its locks and its numbers. */
#include "engine/tablet/state.h"

#include "column/family.h"

#include <inttypes.h>
#include <stdlib.h>

/* Time that history has run is lost in a restart unless it was saved, which is worth doing after
 * this share of its length, and this long. */
enum {
    HISTORY_SAVE_SHARE = 16
};
#define MIN_HISTORY_SAVE_US (60 * TFS_SECOND_US)
/* Followers lag, and a read may move to one, so replicas keep at least this much of the past. */
#define MIN_REPLICATED_HISTORY_US (30 * TFS_SECOND_US)

int tfs_tablet_create(const struct tfs_tablet_home *home, uint64_t id, struct tfs_tablet **out,
                      struct tfs_error *error)
{
    struct tfs_tablet *tablet = calloc(1, sizeof *tablet);
    if (tablet == NULL)
        return tfs_no_memory(error);
    tablet->site.runtime = home->runtime;
    tablet->site.blocks = home->blocks;
    tablet->site.tablet_id = id;
    tablet->directory = home->directory;
    tablet->saved_us = tfs_monotonic_us(home->runtime);
    tfs_monitor_init(&tablet->saving, home->runtime->env);
    tfs_monitor_init(&tablet->applying, home->runtime->env);
    tfs_monitor_init(&tablet->lock, home->runtime->env);
    *out = tablet;
    return 0;
}

void tfs_block_list_destroy(tfs_block_list *blocks)
{
    for (size_t i = 0; i < blocks->count; i++)
        tfs_block_release(blocks->items[i]);
    free(blocks->items);
    *blocks = (tfs_block_list){0};
}

void tfs_tablet_destroy(struct tfs_tablet *tablet)
{
    if (tablet == NULL)
        return;
    for (size_t store = 0; store < TFS_STORES; store++)
        tfs_layout_release(tablet->stores[store]);
    tfs_resolved_destroy(tablet->resolved);
    tfs_stagings_destroy(&tablet->stagings);
    tfs_stagings_destroy(&tablet->frozen_stagings);
    tfs_stagings_destroy(&tablet->flushed_stagings);
    tfs_block_list_destroy(&tablet->stranded);
    tfs_block_list_destroy(&tablet->named);
    tfs_checkpoint_destroy(&tablet->applied);
    tfs_checkpoint_destroy(&tablet->saved);
    tfs_checkpoint_destroy(&tablet->frozen);
    tfs_checkpoint_destroy(&tablet->flushed);
    tfs_buffer_destroy(&tablet->carried);
    tfs_buffer_destroy(&tablet->sweep_place);
    tfs_ledger_destroy(&tablet->ledger);
    free(tablet);
}

void tfs_checkpoint_destroy(struct tfs_checkpoint *checkpoint)
{
    tfs_buffer_destroy(&checkpoint->stamp);
    tfs_buffer_destroy(&checkpoint->ledger);
    tfs_schema_release(checkpoint->schema);
    checkpoint->schema = NULL;
}

int tfs_checkpoint_copy(struct tfs_checkpoint *to, const struct tfs_checkpoint *from,
                        struct tfs_error *error)
{
    struct tfs_checkpoint copy = {
        .index = from->index, .version = from->version, .rows = from->rows};
    tfs_buffer_put(&copy.stamp, from->stamp.data, from->stamp.size);
    tfs_buffer_put(&copy.ledger, from->ledger.data, from->ledger.size);
    if (copy.stamp.failed || copy.ledger.failed) {
        tfs_checkpoint_destroy(&copy);
        return tfs_no_memory(error);
    }
    copy.schema = from->schema != NULL ? tfs_schema_retain(from->schema) : NULL;
    tfs_checkpoint_destroy(to);
    *to = copy;
    return 0;
}

int tfs_tablet_make_stores(struct tfs_tablet *tablet, const struct tfs_tablet_origin *origin,
                           struct tfs_error *error)
{
    struct tfs_runtime *runtime = tablet->site.runtime;
    const struct tfs_schema *commits = NULL;
    const struct tfs_schema *schema = origin->schema;
    tablet->applied.schema = tfs_schema_retain(schema);
    tablet->flushed.schema = tfs_schema_retain(schema);
    tablet->origin = *origin;
    tablet->origin.schema = NULL;
    tablet->site.table_id = origin->table_id;
    TFS_TRY(tfs_layout_create(runtime, schema, &tablet->stores[TFS_ROW_STORE], error));
    TFS_TRY(tfs_commits_schema(&commits, error));
    int code = tfs_layout_create(runtime, commits, &tablet->stores[TFS_COMMIT_STORE], error);
    tfs_schema_release(commits);
    for (size_t store = 0; code == 0 && store < TFS_STORES; store++)
        code = tfs_layout_rotate(tablet->stores[store], error);
    return code;
}

int tfs_tablet_manifest_path(const struct tfs_tablet *tablet, struct tfs_path *path,
                             struct tfs_error *error)
{
    return tfs_path_format(path, error, "%s/%" PRIu64 TFS_MANIFEST_SUFFIX, tablet->directory,
                           tablet->site.tablet_id);
}

int tfs_tablet_erase(struct tfs_tablet *tablet, struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    tablet->erased = true;
    tfs_wake_all(&tablet->lock);
    while (tablet->maintaining)
        tfs_wait(&tablet->lock);
    tfs_unlock(&tablet->lock);

    struct tfs_path path;
    TFS_TRY(tfs_tablet_manifest_path(tablet, &path, error));
    return tfs_file_remove(tablet->site.runtime->env, path.text, error);
}

const struct tfs_tablet_origin *tfs_tablet_origin(const struct tfs_tablet *tablet)
{
    return &tablet->origin;
}

const struct tfs_schema *tfs_tablet_schema(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    const struct tfs_schema *schema = tfs_schema_retain(tablet->applied.schema);
    tfs_unlock(&tablet->lock);
    return schema;
}

int64_t tfs_tablet_history_us(const struct tfs_tablet *tablet)
{
    return TFS_MAX(tablet->applied.schema->settings.history_us,
                   tablet->origin.voter_count == 1 ? 0 : MIN_REPLICATED_HISTORY_US);
}

struct tfs_site *tfs_tablet_site(struct tfs_tablet *tablet)
{
    return &tablet->site;
}

struct tfs_layout *tfs_tablet_store(struct tfs_tablet *tablet, size_t store)
{
    tfs_lock(&tablet->lock);
    struct tfs_layout *layout = tfs_layout_retain(tablet->stores[store]);
    tfs_unlock(&tablet->lock);
    return layout;
}

struct tfs_layout *tfs_tablet_layout(struct tfs_tablet *tablet)
{
    return tfs_tablet_store(tablet, TFS_ROW_STORE);
}

void tfs_tablet_switch(struct tfs_tablet *tablet, struct tfs_layout *layouts[TFS_STORES])
{
    struct tfs_layout *old[TFS_STORES] = {0};
    tfs_lock(&tablet->lock);
    for (size_t store = 0; store < TFS_STORES; store++) {
        if (layouts[store] == NULL)
            continue;
        old[store] = tablet->stores[store];
        tablet->stores[store] = layouts[store];
        layouts[store] = NULL;
    }
    tablet->layout_count++;
    tfs_unlock(&tablet->lock);
    for (size_t store = 0; store < TFS_STORES; store++)
        tfs_layout_release(old[store]);
}

int tfs_tablet_take_turn(struct tfs_tablet *tablet, bool wait, struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    while (wait && tablet->maintaining && !tablet->erased)
        tfs_wait(&tablet->lock);
    bool standing_back = !wait && tablet->resolved != NULL &&
                         tfs_monotonic_us(tablet->site.runtime) < tablet->resolved->until_us;
    int code = 0;
    if (tablet->erased)
        code = tfs_fail(error, ENOENT, "the table has been dropped");
    else if (tablet->broken)
        code = tfs_fail(error, EIO, "the tablet is read-only after a failure; mount it again");
    else if (tablet->maintaining || standing_back)
        code = tfs_fail(error, EBUSY, "the tablet is busy");
    else
        tablet->maintaining = true;
    tfs_unlock(&tablet->lock);
    return code;
}

void tfs_tablet_end_turn(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    tablet->maintaining = false;
    tfs_wake_all(&tablet->lock);
    tfs_unlock(&tablet->lock);
}

void tfs_tablet_break(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    tablet->broken = true;
    tfs_wake_all(&tablet->lock);
    tfs_unlock(&tablet->lock);
}

bool tfs_tablet_wants_saving(const struct tfs_tablet *tablet)
{
    int64_t wait_us =
        TFS_MAX(tfs_tablet_history_us(tablet) / HISTORY_SAVE_SHARE, MIN_HISTORY_SAVE_US);
    return tablet->manifest_stale ||
           (tablet->history.mark_count > 0 &&
            tfs_monotonic_us(tablet->site.runtime) - tablet->saved_us > wait_us);
}

struct tfs_tablet_stat tfs_tablet_stat(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    int64_t now_us = tfs_monotonic_us(tablet->site.runtime);
    tfs_history_advance(&tablet->history, tfs_tablet_history_us(tablet), tablet->applied.version,
                        now_us);
    struct tfs_tablet_stat stat = {
        .epoch = tablet->epoch,
        .split_unsaved = tablet->saved.index < tablet->split_index,
        .version = tablet->applied.version,
        .clock = tablet->ledger.clock,
        .rows = tablet->applied.rows,
        .prepared = tablet->ledger.prepared.count,
        .decisions = tablet->ledger.decisions.count,
        .staged = tablet->stagings.count,
        .row_bytes = tablet->stores[TFS_ROW_STORE]->stored_bytes,
        .overlap = tablet->stores[TFS_ROW_STORE]->overlap,
        .applied_index = tablet->applied.index,
        .saved_index = tablet->saved.index,
        .expires = tfs_schema_expires(tablet->applied.schema),
        .maintaining = tablet->maintaining,
        .erased = tablet->erased,
        .broken = tablet->broken,
        .wants_flush = tfs_tablet_wants_saving(tablet),
        .layout_count = tablet->layout_count + tablet->history.floor,
    };
    if (stat.expires)
        stat.layout_count += stat.clock / TFS_EXPIRY_PERIOD_US;
    for (size_t store = 0; store < TFS_STORES; store++) {
        stat.stored_bytes += tablet->stores[store]->stored_bytes;
        stat.active_bytes += tfs_layout_memory(tablet->stores[store], TFS_ACTIVE);
        stat.frozen_bytes += tfs_layout_memory(tablet->stores[store], TFS_FROZEN);
    }
    tfs_unlock(&tablet->lock);
    return stat;
}

uint64_t tfs_tablet_saved_stamp(struct tfs_tablet *tablet, struct tfs_buffer *stamp)
{
    tfs_lock(&tablet->lock);
    uint64_t index = tablet->saved.index;
    tfs_buffer_put(stamp, tablet->saved.stamp.data, tablet->saved.stamp.size);
    tfs_unlock(&tablet->lock);
    return index;
}
