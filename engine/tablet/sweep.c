/* When a wide tablet's dead versions are swept. */
#include "engine/wide/sweep.h"

#include "column/family.h"
#include "column/wide.h"
#include "engine/tablet/state.h"

enum {
    /* A sweep reads every key, so it waits for this many versions or bytes more, and this share
     * more. */
    MIN_NEW_VERSIONS = 4096,
    MIN_NEW_BYTES = 4 * TFS_MIB,
    IDLE_GROWTH_SHARE = 4,
    TTL_SHARE = 8
};

/* With `lock`: the earliest time at which anybody may yet judge that state, or a later one. The
 * entries after it may be replayed, each at its own time. */
static uint64_t earliest_time(const struct tfs_tablet *tablet, const struct tfs_checkpoint *state)
{
    uint64_t version = state->version;
    uint64_t time_us = TFS_MIN(tablet->ledger.clock, tfs_ledger_undecided(&tablet->ledger) - 1);
    for (const struct tfs_pin *pin = tablet->history.pins; pin != NULL; pin = pin->next)
        time_us = TFS_MIN(time_us, TFS_CONTAINER(pin, struct tfs_moment, pin)->time_us);
    uint64_t oldest_us = time_us - TFS_MIN(time_us, (uint64_t)tfs_tablet_history_us(tablet));
    if (tablet->applied.index == state->index)
        version = TFS_MAX(version, oldest_us);
    return tfs_expiry_time(TFS_MIN(time_us, version));
}

static bool ttl_has_run(const struct tfs_schema *schema, uint64_t elapsed_us,
                        enum tfs_urgency urgency)
{
    for (size_t i = 0; i < schema->family_count; i++) {
        int64_t ttl_us = schema->families[i].keep.ttl_us;
        int64_t wait_us =
            urgency == TFS_ON_REQUEST ? 0 : TFS_MAX(ttl_us / TTL_SHARE, TFS_EXPIRY_PERIOD_US);
        if (ttl_us != 0 && elapsed_us > (uint64_t)wait_us)
            return true;
    }
    return false;
}

/* Lowers `before` to `now`, so that growth counts from the least that there has been. */
static bool has_grown(uint64_t *before, uint64_t now, uint64_t least, enum tfs_urgency urgency)
{
    *before = TFS_MIN(*before, now);
    uint64_t share = urgency == TFS_WHILE_BUSY ? *before : *before / IDLE_GROWTH_SHARE;
    return now - *before >= TFS_MAX(share, least);
}

/* With `lock`. */
static bool is_due(struct tfs_tablet *tablet, enum tfs_urgency urgency)
{
    const struct tfs_checkpoint *now = &tablet->applied;
    struct tfs_swept *swept = &tablet->swept;
    bool grown = has_grown(&swept->rows, now->rows, MIN_NEW_VERSIONS, urgency);
    grown |= has_grown(&swept->bytes, tablet->stores[TFS_ROW_STORE]->stored_bytes, MIN_NEW_BYTES,
                       urgency);
    if (now->rows == 0 || tfs_ledger_undecided(&tablet->ledger) <= now->version)
        return false;
    uint64_t time_us = earliest_time(tablet, now);
    return tablet->sweeping || now->schema->past.since > swept->version ||
           (now->version > swept->version && (grown || urgency == TFS_ON_REQUEST)) ||
           ttl_has_run(now->schema, time_us - TFS_MIN(time_us, swept->time_us), urgency);
}

bool tfs_tablet_wants_sweep(struct tfs_tablet *tablet, enum tfs_urgency urgency)
{
    tfs_lock(&tablet->lock);
    bool due = tfs_schema_is_wide(tablet->applied.schema) && is_due(tablet, urgency);
    tfs_unlock(&tablet->lock);
    return due;
}

/* With `applying` held. */
static int publish(struct tfs_tablet *tablet, struct tfs_sweep *sweep, struct tfs_error *error)
{
    struct tfs_layout *edited[TFS_STORES] = {0};
    uint64_t live = 0;
    int code = tfs_layout_copy(tablet->stores[TFS_ROW_STORE], &edited[TFS_ROW_STORE], error);
    if (code == 0)
        code = tfs_sweep_publish(sweep, edited[TFS_ROW_STORE], &live, error);
    if (code == 0)
        code = tfs_layout_seal(edited[TFS_ROW_STORE], error);
    if (code == 0) {
        tfs_tablet_switch(tablet, edited);
        tablet->flushed.rows -= sweep->removed;
        tfs_lock(&tablet->lock);
        tablet->applied.rows -= live;
        tfs_unlock(&tablet->lock);
    }
    tfs_layout_release(edited[TFS_ROW_STORE]);
    return code;
}

static int take_step(struct tfs_tablet *tablet, struct tfs_sweep *sweep, struct tfs_error *error)
{
    if (tablet->sweep_place.size == 0)
        tablet->sweep_began =
            (struct tfs_swept){.version = sweep->version, .time_us = sweep->time_us};
    int code = tfs_sweep_run(sweep, &tablet->sweep_place, error);
    if (code == 0 && sweep->removed > 0)
        code = tfs_blocks_sync(tablet->site.blocks, error);
    if (code == 0) {
        tfs_lock(&tablet->applying);
        code = publish(tablet, sweep, error);
        tfs_unlock(&tablet->applying);
    }
    if (code != 0) {
        tfs_buffer_destroy(&tablet->sweep_place);
        return code;
    }
    tfs_lock(&tablet->lock);
    tablet->sweeping = tablet->sweep_place.size > 0;
    if (!tablet->sweeping) {
        tablet->swept = tablet->sweep_began;
        tablet->swept.rows = tablet->flushed.rows;
        tablet->swept.bytes = tablet->stores[TFS_ROW_STORE]->stored_bytes;
    }
    tfs_unlock(&tablet->lock);
    return sweep->removed > 0 || tablet->sweep_place.size == 0 ? tfs_tablet_save(tablet, error) : 0;
}

int tfs_tablet_sweep_in_turn(struct tfs_tablet *tablet, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_flush_in_turn(tablet, error));
    struct tfs_sweep sweep = {.site = &tablet->site, .version = tablet->flushed.version};
    tfs_lock(&tablet->lock);
    bool settled = tfs_ledger_undecided(&tablet->ledger) > sweep.version;
    sweep.time_us = earliest_time(tablet, &tablet->flushed);
    sweep.layout = tfs_layout_retain(tablet->stores[TFS_ROW_STORE]);
    tfs_unlock(&tablet->lock);
    /* A batch that was prepared at the flush may have committed below its version since. */
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        struct tfs_memstore_stat rows = tfs_memstore_stat(sweep.layout->rows[generation]);
        struct tfs_memstore_stat deltas = tfs_memstore_stat(sweep.layout->deltas[generation]);
        settled &= (rows.keys == 0 || rows.oldest_version > sweep.version) &&
                   (deltas.keys == 0 || deltas.oldest_version > sweep.version);
    }
    int code = settled ? take_step(tablet, &sweep, error) : 0;
    tfs_sweep_destroy(&sweep);
    tfs_layout_release(sweep.layout);
    return code;
}
