/* Chooses the version of a read, and holds it. */
#include "column/text.h"
#include "engine/tablet/state.h"

#include <inttypes.h>

enum {
    WINDOW_GROWTH = 16
};
#define FIRST_WINDOW_US ((uint64_t)(10 * TFS_MILLISECOND_US))

static int last_commit_between(struct tfs_tablet *tablet, uint64_t after, uint64_t until,
                               uint64_t *found, struct tfs_error *error)
{
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch;
    int code = tfs_tablet_commits(tablet, after, until, &source, error);
    while (code == 0 && (code = source->next(source, &batch, error)) == 0 && batch != NULL)
        *found = (uint64_t)batch->vectors[0].integers[batch->rows - 1];
    tfs_source_destroy(source);
    return code;
}

/* Lowers `version` to that of a commit. Scans go forward only, so this looks back through ever
 * wider windows. `oldest` is itself such a version. */
static int settle(struct tfs_tablet *tablet, uint64_t oldest, uint64_t *version,
                  struct tfs_error *error)
{
    uint64_t found = oldest;
    uint64_t until = *version;
    for (uint64_t width = FIRST_WINDOW_US; found == oldest && until > oldest;
         width *= WINDOW_GROWTH) {
        uint64_t after = until - TFS_MIN(width, until - oldest);
        TFS_TRY(last_commit_between(tablet, after, until, &found, error));
        until = after;
    }
    *version = found;
    return 0;
}

static int refuse_as_too_old(uint64_t oldest, struct tfs_error *error)
{
    struct tfs_buffer time = {0};
    tfs_value_format(&time, (struct tfs_type){.kind = TFS_TIMESTAMPTZ},
                     (union tfs_value){.integer = (int64_t)oldest});
    tfs_error_set(error, ESTALE,
                  "that is outside the table's history, which begins at version %" PRIu64 " (%.*s)",
                  oldest, (int)time.size, time.size > 0 ? time.data : "");
    tfs_buffer_destroy(&time);
    return ESTALE;
}

int tfs_moment_open(struct tfs_tablet *tablet, uint64_t version, uint64_t since,
                    struct tfs_moment *moment, struct tfs_error *error)
{
    struct tfs_history *history = &tablet->history;
    tfs_lock(&tablet->lock);
    uint64_t newest = tablet->applied.version;
    tfs_history_advance(history, tablet->schema->settings.history_us, newest,
                        tfs_monotonic_us(tablet->site.runtime));
    *moment = (struct tfs_moment){.version = TFS_MIN(version, newest),
                                  .oldest = history->oldest,
                                  .counted = version >= newest,
                                  .rows = tablet->applied.rows};
    uint64_t held = since == 0 ? moment->version : TFS_MIN(since, moment->version);
    bool too_old = held < moment->oldest;
    if (!too_old)
        tfs_history_pin(history, &moment->pin, held == newest ? newest : moment->oldest);
    tfs_unlock(&tablet->lock);
    if (too_old)
        return refuse_as_too_old(moment->oldest, error);
    if (held == newest)
        return 0;

    int code = moment->counted ? 0 : settle(tablet, moment->oldest, &moment->version, error);
    held = TFS_MIN(held, moment->version);
    if (code == 0 && held != moment->version)
        code = settle(tablet, moment->oldest, &held, error);
    tfs_lock(&tablet->lock);
    if (code == 0)
        moment->pin.version = held;
    else
        tfs_history_unpin(history, &moment->pin);
    tfs_unlock(&tablet->lock);
    return code;
}

void tfs_moment_close(struct tfs_tablet *tablet, struct tfs_moment *moment)
{
    tfs_lock(&tablet->lock);
    tfs_history_unpin(&tablet->history, &moment->pin);
    tfs_unlock(&tablet->lock);
}
