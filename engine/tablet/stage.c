/* The batches that a tablet has staged. */
#include "engine/tablet/state.h"

enum {
    MAX_STAGED_BATCHES = 256
};

/* With `lock`. */
static int begin_staging(struct tfs_tablet *tablet, struct tfs_batch_id batch_id, bool logged,
                         struct tfs_staging **out, struct tfs_error *error)
{
    struct tfs_staging *staging = tfs_stagings_find(&tablet->stagings, batch_id);
    if (staging != NULL) {
        staging->renewed_us = tfs_monotonic_us(tablet->site.runtime);
        if (!logged)
            staging->logged = false;
        *out = tfs_staging_retain(staging);
        return 0;
    }
    if (tablet->stagings.count >= MAX_STAGED_BATCHES)
        return tfs_fail(error, ECANCELED,
                        "%d large batches are being written to one tablet, which is the limit",
                        MAX_STAGED_BATCHES);
    TFS_TRY(tfs_staging_create(tablet->site.runtime->env, batch_id, logged, out, error));
    return tfs_stagings_add(&tablet->stagings, *out, error);
}

int tfs_tablet_add_piece(struct tfs_tablet *tablet, struct tfs_batch_id batch_id,
                         struct tfs_slice piece, bool logged, struct tfs_error *error)
{
    struct tfs_staging *staging = NULL;
    tfs_lock(&tablet->lock);
    int code = begin_staging(tablet, batch_id, logged, &staging, error);
    tfs_unlock(&tablet->lock);
    if (code == 0 && piece.size > 0)
        code = tfs_staging_add(staging, &tablet->site, piece, error);
    tfs_staging_release(staging);
    return code;
}

int tfs_tablet_stage(struct tfs_tablet *tablet, struct tfs_batch_id batch_id,
                     struct tfs_slice piece, struct tfs_error *error)
{
    return tfs_tablet_add_piece(tablet, batch_id, piece, false, error);
}

void tfs_tablet_drop_staging(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    const struct tfs_staging *staging = tfs_stagings_find(&tablet->stagings, batch_id);
    if (staging == NULL)
        return;
    /* One that may be in the manifest leaves it at the next flush. */
    tablet->manifest_stale |= staging->kept;
    tfs_stagings_remove(&tablet->stagings, batch_id);
    tfs_tablet_drop_resolved(tablet, batch_id);
}

/* With `lock`. */
static bool is_needed(const struct tfs_tablet *tablet, const struct tfs_staging *staging)
{
    return staging->claims > 0 || tfs_promises_find(&tablet->ledger.prepared, staging->id) != NULL;
}

void tfs_tablet_unstage(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    tfs_lock(&tablet->lock);
    const struct tfs_staging *staging = tfs_stagings_find(&tablet->stagings, batch_id);
    if (staging != NULL && !is_needed(tablet, staging))
        tfs_tablet_drop_staging(tablet, batch_id);
    tfs_unlock(&tablet->lock);
}

void tfs_tablet_end_recovery(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    for (size_t i = tablet->stagings.count; i-- > 0;) {
        const struct tfs_staging *staging = tablet->stagings.items[i];
        if (!staging->logged && !is_needed(tablet, staging))
            tfs_tablet_drop_staging(tablet, staging->id);
    }
    tfs_unlock(&tablet->lock);
}

bool tfs_tablet_staged_alone(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    tfs_lock(&tablet->lock);
    const struct tfs_staging *staging = tfs_stagings_find(&tablet->stagings, batch_id);
    bool alone = staging != NULL && !staging->logged;
    tfs_unlock(&tablet->lock);
    return alone;
}

bool tfs_tablet_renew(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    tfs_lock(&tablet->lock);
    struct tfs_staging *staging = tfs_stagings_find(&tablet->stagings, batch_id);
    if (staging != NULL)
        staging->renewed_us = tfs_monotonic_us(tablet->site.runtime);
    tfs_unlock(&tablet->lock);
    return staging != NULL;
}

bool tfs_tablet_abandoned(struct tfs_tablet *tablet, int64_t since_us,
                          struct tfs_batch_id *batch_id)
{
    bool found = false;
    tfs_lock(&tablet->lock);
    for (size_t i = 0; i < tablet->stagings.count && !found; i++) {
        const struct tfs_staging *staging = tablet->stagings.items[i];
        found = staging->renewed_us < since_us && !is_needed(tablet, staging);
        *batch_id = staging->id;
    }
    tfs_unlock(&tablet->lock);
    return found;
}

int tfs_tablet_find_staging(struct tfs_tablet *tablet, struct tfs_batch_id batch_id,
                            struct tfs_staging **out, struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    struct tfs_staging *staging = tfs_stagings_find(&tablet->stagings, batch_id);
    *out = staging != NULL ? tfs_staging_retain(staging) : NULL;
    tfs_unlock(&tablet->lock);
    if (staging == NULL)
        return tfs_fail(error, ECANCELED,
                        "the tablet no longer has the batch's rows, after a restart or a long "
                        "pause; write the batch again");
    return 0;
}

int tfs_tablet_staged(struct tfs_tablet *tablet, const struct tfs_command *command,
                      struct tfs_staged **out, struct tfs_error *error)
{
    struct tfs_staging *staging = NULL;
    TFS_TRY(tfs_tablet_find_staging(tablet, command->batch_id, &staging, error));
    const struct tfs_schema *schema = tfs_tablet_schema(tablet);
    int code = tfs_staging_seal(staging, command->pieces, tablet->site.runtime, schema, out, error);
    tfs_schema_release(schema);
    tfs_staging_release(staging);
    return code;
}

int tfs_tablet_list_kept(struct tfs_tablet *tablet, tfs_stagings *kept, struct tfs_error *error)
{
    tfs_stagings list = {0};
    int code = 0;
    tfs_lock(&tablet->lock);
    for (size_t i = 0; code == 0 && i < tablet->stagings.count; i++) {
        if (tablet->stagings.items[i]->kept)
            code = tfs_stagings_add(&list, tablet->stagings.items[i], error);
    }
    tfs_unlock(&tablet->lock);
    tfs_stagings_destroy(code == 0 ? kept : &list);
    if (code == 0)
        *kept = list;
    return code;
}
