/* Holds a version readable. */
#include "engine/tablet/state.h"

#include <inttypes.h>

void tfs_moment_open(struct tfs_tablet *tablet, bool with_past, struct tfs_moment *moment)
{
    struct tfs_history *history = &tablet->history;
    tfs_lock(&tablet->lock);
    moment->layout = NULL;
    moment->time_us = tablet->ledger.clock;
    moment->newest = tablet->applied.version;
    tfs_history_advance(history, tfs_tablet_history_us(tablet), moment->newest,
                        tfs_monotonic_us(tablet->site.runtime));
    moment->oldest = history->oldest;
    tfs_history_pin(history, &moment->pin,
                    with_past ? moment->oldest : TFS_MAX(moment->oldest, moment->newest));
    /* A follower that has just started may have compacted past what it has applied. */
    moment->pin.lost = moment->newest < moment->oldest;
    tfs_unlock(&tablet->lock);
}

void tfs_moment_reach_back(struct tfs_tablet *tablet, struct tfs_moment *moment)
{
    tfs_lock(&tablet->lock);
    moment->oldest = moment->pin.version = tablet->history.floor;
    tfs_unlock(&tablet->lock);
}

void tfs_moment_settle(struct tfs_tablet *tablet, struct tfs_moment *moment, uint64_t earliest,
                       uint64_t version)
{
    tfs_lock(&tablet->lock);
    moment->pin.version = TFS_MAX(moment->pin.version, earliest);
    moment->counted =
        tablet->applied.version <= version && !tfs_schema_is_wide(tablet->applied.schema);
    moment->rows = tablet->applied.rows;
    tfs_unlock(&tablet->lock);
}

int tfs_moment_check(struct tfs_tablet *tablet, const struct tfs_moment *moment,
                     struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    bool lost = moment->pin.lost;
    tfs_unlock(&tablet->lock);
    if (lost)
        return tfs_fail(error, EREMOTE,
                        "this replica of tablet %" PRIu64 " lacks the version being read",
                        tablet->site.tablet_id);
    return 0;
}

void tfs_moment_close(struct tfs_tablet *tablet, struct tfs_moment *moment)
{
    tfs_lock(&tablet->lock);
    tfs_history_unpin(&tablet->history, &moment->pin);
    tfs_unlock(&tablet->lock);
    tfs_layout_release(moment->layout);
}

void tfs_moments_keep_layout(struct tfs_tablet *tablet)
{
    for (struct tfs_pin *pin = tablet->history.pins; pin != NULL; pin = pin->next) {
        struct tfs_moment *moment = TFS_CONTAINER(pin, struct tfs_moment, pin);
        if (moment->layout == NULL)
            moment->layout = tfs_layout_retain(tablet->stores[TFS_ROW_STORE]);
    }
}

struct tfs_layout *tfs_moment_layout(struct tfs_tablet *tablet, const struct tfs_moment *moment)
{
    tfs_lock(&tablet->lock);
    struct tfs_layout *layout =
        tfs_layout_retain(moment->layout != NULL ? moment->layout : tablet->stores[TFS_ROW_STORE]);
    tfs_unlock(&tablet->lock);
    return layout;
}
