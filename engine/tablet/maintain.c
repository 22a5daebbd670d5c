/* Flushes and compactions of a whole tablet.
 *
 * A flush freezes every memory store at one entry of the log, so the manifest is the whole state at
 * that entry, and each later one is replayed exactly once. */
#include "column/family.h"
#include "column/past.h"
#include "engine/compact/flush.h"
#include "engine/tablet/partial_flush.h"
#include "engine/tablet/state.h"

/* A sweep rewrites nothing, but reads every key. It ranks with a merge of three layers. */
#define SWEEP_SCORE 2.0

/* Edits a copy of one store. */
typedef int editor(void *context, size_t store, struct tfs_layout *layout, struct tfs_error *error);

/* With `applying` held. Either every store changes or none does. */
static int edit_stores(struct tfs_tablet *tablet, editor *edit, void *context,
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

static int rotate(void *context, size_t store, struct tfs_layout *layout, struct tfs_error *error)
{
    (void)context, (void)store;
    return tfs_layout_rotate(layout, error);
}

static bool has_frozen(struct tfs_tablet *tablet)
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
        code = edit_stores(tablet, rotate, NULL, error);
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

/* Commits have no history of their own; they expire by key, which `min_key` then holds. */
static struct tfs_horizon find_horizon(struct tfs_tablet *tablet, const struct tfs_layout *layout,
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

/* A reference to the schema that a step writes with. It is that of the manifest which will name the
 * step's output, since the log is replayed over that, and it keeps the dropped columns that a
 * version from `floor` on can show. */
static int schema_to_write(const struct tfs_checkpoint *checkpoint, const struct tfs_layout *layout,
                           size_t store, uint64_t floor, const struct tfs_schema **out,
                           struct tfs_error *error)
{
    const struct tfs_schema *schema = store == TFS_ROW_STORE ? checkpoint->schema : layout->schema;
    return tfs_schema_for_store(schema, schema->version, tfs_schema_version_at(schema, floor), out,
                                error);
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
        uint64_t floor = find_horizon(tablet, layout, store, &min_key).floor;
        const struct tfs_schema *schema = NULL;
        code = schema_to_write(&tablet->frozen, layout, store, floor, &schema, error);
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
        code = edit_stores(tablet, publish_flush, flushes, error);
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
    if (has_frozen(tablet))
        TFS_TRY(flush_frozen(tablet, quiet_bytes, error));
    /* If what was carried is itself enough to start a flush, carrying it again would never end. */
    if (tfs_tablet_stat(tablet).applied_index == tablet->flushed.index)
        quiet_bytes = 0;
    bool due;
    TFS_TRY(freeze(tablet, &due, error));
    if (has_frozen(tablet))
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

struct step {
    size_t store;
    struct tfs_horizon horizon;
    struct tfs_compaction compaction;
    struct tfs_buffer min_key;
};

static int choose_by_score(void *urgency, const struct tfs_layout *layout,
                           const struct tfs_horizon *horizon, struct tfs_compaction *compaction,
                           struct tfs_error *error)
{
    return tfs_compaction_choose(layout, horizon, *(enum tfs_urgency *)urgency, compaction, error);
}

static int choose_step(struct tfs_tablet *tablet, struct tfs_chooser chooser, struct step *best,
                       struct tfs_error *error)
{
    int code = 0;
    for (size_t store = 0; code == 0 && store < TFS_STORES; store++) {
        struct tfs_layout *layout = tfs_tablet_store(tablet, store);
        struct tfs_horizon horizon = find_horizon(tablet, layout, store, &best->min_key);
        struct tfs_compaction compaction = {0};
        code = chooser.choose(chooser.context, layout, &horizon, &compaction, error);
        if (code == 0 && compaction.score > best->compaction.score) {
            struct tfs_compaction beaten = best->compaction;
            *best = (struct step){store, horizon, compaction, best->min_key};
            compaction = beaten;
        }
        tfs_compaction_destroy(&compaction);
        tfs_layout_release(layout);
    }
    return code;
}

static void destroy_step(struct step *step)
{
    tfs_compaction_destroy(&step->compaction);
    tfs_buffer_destroy(&step->min_key);
}

int tfs_tablet_score(struct tfs_tablet *tablet, enum tfs_urgency urgency, double *score,
                     struct tfs_error *error)
{
    struct step step = {0};
    int code = choose_step(tablet, (struct tfs_chooser){choose_by_score, &urgency}, &step, error);
    *score =
        TFS_MAX(step.compaction.score, tfs_tablet_wants_sweep(tablet, urgency) ? SWEEP_SCORE : 0);
    destroy_step(&step);
    return code;
}

static int publish_step(void *context, size_t store, struct tfs_layout *layout,
                        struct tfs_error *error)
{
    const struct step *step = context;
    return store == step->store ? tfs_compaction_publish(&step->compaction, layout, error) : 0;
}

/* True if a rowset that the step drops was retired after the last flush. */
static bool drops_unflushed(const struct tfs_tablet *tablet, const struct step *step)
{
    const tfs_rowsets *inputs = &step->compaction.inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        uint64_t retired = inputs->items[i]->retired;
        if (retired <= step->horizon.floor && retired > tablet->flushed.version)
            return true;
    }
    return false;
}

static int run_step(struct tfs_tablet *tablet, struct step *step, struct tfs_error *error)
{
    struct tfs_layout *layout = tfs_tablet_store(tablet, step->store);
    const struct tfs_schema *schema = NULL;
    int code =
        schema_to_write(&tablet->flushed, layout, step->store, step->horizon.floor, &schema, error);
    step->compaction.range = layout->range;
    const struct tfs_schema *own = NULL;
    if (code == 0)
        code = tfs_schema_for_family(
            schema, tfs_family_of_key(schema, step->compaction.inputs.items[0]->min_key), &own,
            error);
    if (code == 0)
        code = tfs_compaction_run(&step->compaction, &tablet->site, own, &step->horizon, error);
    tfs_schema_release(own);
    tfs_layout_release(layout);
    tfs_schema_release(schema);
    return code;
}

/* A step works on the state at the last flush, and the manifest after it is that state. */
static int take_step(struct tfs_tablet *tablet, struct tfs_chooser chooser, struct step *step,
                     struct tfs_error *error)
{
    if (tablet->bulk_unflushed || has_frozen(tablet))
        TFS_TRY(tfs_tablet_flush_in_turn(tablet, error));
    TFS_TRY(choose_step(tablet, chooser, step, error));
    while (drops_unflushed(tablet, step)) {
        tfs_compaction_destroy(&step->compaction);
        TFS_TRY(tfs_tablet_flush_in_turn(tablet, error));
        TFS_TRY(choose_step(tablet, chooser, step, error));
    }
    if (step->compaction.kind == TFS_COMPACT_NOTHING)
        return 0;
    TFS_TRY(run_step(tablet, step, error));
    TFS_TRY(tfs_blocks_sync(tablet->site.blocks, error));
    tfs_lock(&tablet->applying);
    int code = edit_stores(tablet, publish_step, step, error);
    tfs_unlock(&tablet->applying);
    return code != 0 ? code : tfs_tablet_save(tablet, error);
}

int tfs_tablet_compact_by(struct tfs_tablet *tablet, struct tfs_chooser chooser, bool wait,
                          enum tfs_compaction_kind *kind, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_take_turn(tablet, wait, error));
    struct step step = {0};
    int code = take_step(tablet, chooser, &step, error);
    *kind = step.compaction.kind;
    destroy_step(&step);
    tfs_tablet_end_turn(tablet);
    return code;
}

int tfs_tablet_compact(struct tfs_tablet *tablet, enum tfs_urgency urgency, bool wait,
                       enum tfs_compaction_kind *kind, struct tfs_error *error)
{
    if (tfs_tablet_wants_sweep(tablet, urgency)) {
        *kind = TFS_COMPACT_EXPIRE;
        TFS_TRY(tfs_tablet_take_turn(tablet, wait, error));
        int code = tfs_tablet_sweep_in_turn(tablet, error);
        tfs_tablet_end_turn(tablet);
        return code;
    }
    struct tfs_chooser chooser = {choose_by_score, &urgency};
    return tfs_tablet_compact_by(tablet, chooser, wait, kind, error);
}
