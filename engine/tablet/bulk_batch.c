/* A bulk batch skips the memory stores. Applying its entry resolves it against this replica's own
 * layout, and that gives the verdict. The leader does the work beforehand, and keeps it; but nobody
 * holds the turn while waiting for the log, so kept work may go stale, and is then done again. */
#include "engine/tablet/state.h"

#include <stdlib.h>

/* How long kept work asks background maintenance to stand back. */
#define STAND_BACK_US (10 * TFS_SECOND_US)

void tfs_resolved_destroy(struct tfs_resolved *resolved)
{
    if (resolved == NULL)
        return;
    tfs_resolution_destroy(&resolved->resolution);
    free(resolved);
}

void tfs_tablet_drop_resolved(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    if (tablet->resolved == NULL || !tfs_batch_id_equal(tablet->resolved->batch_id, batch_id))
        return;
    tfs_resolved_destroy(tablet->resolved);
    tablet->resolved = NULL;
}

/* The leader's locks keep the batch's keys as they were, but only within one term. Redo files name
 * row numbers, and a flush that is half done must end before the rowsets change. */
static struct tfs_resolved *take_kept(struct tfs_tablet *tablet, const struct tfs_command *command)
{
    uint64_t time_us = tfs_tablet_rules(tablet, command).time_us;
    tfs_lock(&tablet->lock);
    struct tfs_resolved *kept = tablet->resolved;
    bool good = kept != NULL && tfs_batch_id_equal(kept->batch_id, command->batch_id) &&
                kept->term == command->term && kept->pieces == command->pieces &&
                (!kept->resolution.timed || kept->time_us == time_us) &&
                kept->schema_version == tablet->applied.schema->version &&
                tablet->stores[TFS_ROW_STORE]->rows[TFS_FROZEN] == NULL &&
                (kept->resolution.amended.count == 0 || kept->layout_count == tablet->layout_count);
    if (good)
        tablet->resolved = NULL;
    tfs_unlock(&tablet->lock);
    return good ? kept : NULL;
}

static int resolve(struct tfs_tablet *tablet, const struct tfs_command *command,
                   const struct tfs_staged *staged, struct tfs_resolved *resolved,
                   struct tfs_error *error)
{
    /* Afterwards every key of the batch that exists has a row number, and the batch's redo files
     * come after all earlier changes to those rows. */
    int code = tfs_tablet_flush_in_turn(tablet, error);
    if (code != 0)
        return tfs_is_refusal(code) ? error->code = EIO : code;
    tfs_lock(&tablet->lock);
    struct tfs_layout *layout = tfs_layout_retain(tablet->stores[TFS_ROW_STORE]);
    *resolved = (struct tfs_resolved){command->batch_id, command->term, command->pieces,
                                      .layout_count = tablet->layout_count,
                                      .schema_version = layout->schema->version};
    tfs_unlock(&tablet->lock);
    struct tfs_edit_rules rules = tfs_tablet_rules(tablet, command);
    resolved->time_us = rules.time_us;
    code = tfs_resolve(&tablet->site, layout, staged, rules, &resolved->resolution, error);
    tfs_layout_release(layout);
    return code;
}

/* With the turn. */
static int find_resolved(struct tfs_tablet *tablet, const struct tfs_command *command,
                         struct tfs_resolved **out, struct tfs_error *error)
{
    struct tfs_staged *staged = NULL;
    TFS_TRY(tfs_tablet_staged(tablet, command, &staged, error));
    int code = 0;
    if ((*out = take_kept(tablet, command)) == NULL) {
        *out = calloc(1, sizeof **out);
        code = *out == NULL ? tfs_no_memory(error) : resolve(tablet, command, staged, *out, error);
    }
    tfs_staged_release(staged);
    if (code != 0) {
        tfs_resolved_destroy(*out);
        *out = NULL;
    }
    return code;
}

int tfs_tablet_begin_bulk(struct tfs_tablet *tablet, const struct tfs_command *command,
                          struct tfs_resolved **out, struct tfs_error *error)
{
    /* The leader saw the batch before it logged this, so to lack it is no verdict. */
    struct tfs_staging *staging = NULL;
    if (tfs_tablet_find_staging(tablet, command->batch_id, &staging, error) != 0)
        return tfs_fail(error, EIO, "the log commits a batch that the manifest does not have");
    tfs_staging_release(staging);
    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    int code = find_resolved(tablet, command, out, error);
    if (code != 0)
        tfs_tablet_end_turn(tablet);
    return code;
}

void tfs_tablet_end_bulk(struct tfs_tablet *tablet, struct tfs_resolved *resolved, bool keep)
{
    tfs_lock(&tablet->lock);
    if (keep && tfs_stagings_find(&tablet->stagings, resolved->batch_id) != NULL) {
        struct tfs_resolved *older = tablet->resolved;
        resolved->until_us = tfs_monotonic_us(tablet->site.runtime) + STAND_BACK_US;
        tablet->resolved = resolved;
        resolved = older;
    }
    tfs_unlock(&tablet->lock);
    tfs_resolved_destroy(resolved);
    tfs_tablet_end_turn(tablet);
}

/* With the turn. Pieces that are not in the log must be in the manifest before their commit is. */
static int make_durable(struct tfs_tablet *tablet, struct tfs_staging *staging,
                        struct tfs_error *error)
{
    if (staging->logged)
        return 0;
    if (tablet->bulk_unflushed)
        TFS_TRY(tfs_tablet_flush_in_turn(tablet, error));
    bool known = tfs_stagings_find(&tablet->flushed_stagings, staging->id) != NULL;
    if (!known)
        TFS_TRY(tfs_stagings_add(&tablet->flushed_stagings, staging, error));
    int code = tfs_tablet_save(tablet, error);
    if (code != 0 && !known)
        tfs_stagings_remove(&tablet->flushed_stagings, staging->id);
    tfs_lock(&tablet->lock);
    staging->kept |= code == 0;
    /* An abort may have come meanwhile. */
    tablet->manifest_stale |= tfs_stagings_find(&tablet->stagings, staging->id) != staging;
    tfs_unlock(&tablet->lock);
    return code;
}

static int prepare(struct tfs_tablet *tablet, const struct tfs_command *command,
                   struct tfs_staging *staging, struct tfs_error *error)
{
    struct tfs_resolved *resolved = NULL;
    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    int code = tfs_tablet_check_condition(tablet, command, error);
    if (code == 0)
        code = find_resolved(tablet, command, &resolved, error);
    if (code == 0)
        code = make_durable(tablet, staging, error);
    tfs_tablet_end_bulk(tablet, resolved, code == 0);
    return code;
}

int tfs_tablet_prepare(struct tfs_tablet *tablet, const struct tfs_command *command,
                       struct tfs_error *error)
{
    struct tfs_staging *staging = NULL;
    TFS_TRY(tfs_tablet_find_staging(tablet, command->batch_id, &staging, error));
    tfs_lock(&tablet->lock);
    staging->claims++;
    tfs_unlock(&tablet->lock);
    int code = prepare(tablet, command, staging, error);
    if (code != 0)
        tfs_tablet_end_prepare(tablet, command->batch_id);
    tfs_staging_release(staging);
    return code;
}

void tfs_tablet_end_prepare(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    tfs_lock(&tablet->lock);
    struct tfs_staging *staging = tfs_stagings_find(&tablet->stagings, batch_id);
    if (staging != NULL && staging->claims > 0) {
        staging->claims--;
        staging->renewed_us = tfs_monotonic_us(tablet->site.runtime);
    }
    if (tfs_promises_find(&tablet->ledger.prepared, batch_id) == NULL)
        tfs_tablet_drop_resolved(tablet, batch_id);
    tfs_unlock(&tablet->lock);
}

int tfs_tablet_apply_commit(struct tfs_tablet *tablet, const struct tfs_resolved *resolved,
                            bool replace, uint64_t version, uint64_t *rows, struct tfs_error *error)
{
    struct tfs_layout *edited[TFS_STORES] = {0};
    TFS_TRY(tfs_layout_copy(tablet->stores[TFS_ROW_STORE], &edited[TFS_ROW_STORE], error));
    struct tfs_layout *layout = edited[TFS_ROW_STORE];
    int code =
        replace ? tfs_layout_retire(layout, &(struct tfs_family_choice){0}, version, error) : 0;
    if (code == 0)
        code = tfs_resolution_publish(&resolved->resolution, version, layout, error);
    if (code == 0)
        code = tfs_layout_seal(layout, error);
    if (code != 0) {
        tfs_layout_release(layout);
        return code;
    }
    tfs_tablet_switch(tablet, edited);
    *rows += (uint64_t)resolved->resolution.added_rows;
    tablet->bulk_unflushed = true;
    return 0;
}
