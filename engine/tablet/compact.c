/* Chooses the best step of compaction among a tablet's stores, and takes it. */
#include "column/family.h"
#include "engine/tablet/maintain.h"

/* A sweep rewrites nothing, but reads every key. It ranks with a merge of three layers. */
#define SWEEP_SCORE 2.0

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
        struct tfs_horizon horizon = tfs_tablet_horizon(tablet, layout, store, &best->min_key);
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
    int code = tfs_checkpoint_schema_to_write(&tablet->flushed, layout, step->store,
                                              step->horizon.floor, &schema, error);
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
    if (tablet->bulk_unflushed || tfs_tablet_has_frozen(tablet))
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
    int code = tfs_tablet_edit_stores(tablet, publish_step, step, error);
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
