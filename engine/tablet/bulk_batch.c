/* A bulk batch skips the memory stores. Its blocks are made durable through the manifest, so that
 * the log need only name it. */
#include "engine/store/edit.h"
#include "engine/tablet/state.h"

#include <assert.h>

static int resolve(struct tfs_tablet *tablet, const struct tfs_command *command,
                   const struct tfs_staged *staged, struct tfs_error *error)
{
    /* Afterwards every key of the batch that exists has a row number, and the batch's redo files
     * come after all earlier changes to those rows. */
    TFS_TRY(tfs_tablet_flush_in_turn(tablet, error));
    struct tfs_layout *layout = tfs_tablet_layout(tablet);
    struct tfs_edit_rules rules = {command->replace, command->ignore};
    int code = tfs_resolve(&tablet->site, layout, staged, rules, &tablet->resolution, error);
    tfs_layout_release(layout);
    return code;
}

/* A batch that may be in the manifest leaves it at the next flush. */
static void drop_staged(struct tfs_tablet *tablet)
{
    tfs_staged_release(tablet->staged);
    tablet->staged = NULL;
    tfs_lock(&tablet->lock);
    tablet->manifest_stale = true;
    tfs_unlock(&tablet->lock);
}

int tfs_tablet_prepare(struct tfs_tablet *tablet, const struct tfs_command *command,
                       struct tfs_staged *staged, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    int code = tfs_tablet_check_condition(tablet, command, error);
    if (code == 0)
        code = resolve(tablet, command, staged, error);
    if (code == 0) {
        assert(tablet->staged == NULL);
        tablet->staged = tfs_staged_retain(staged);
        tablet->staged_state = TFS_STAGED_RESOLVED;
        code = tfs_tablet_save(tablet, error);
    }
    if (code != 0)
        tfs_tablet_end_prepare(tablet);
    return code;
}

void tfs_tablet_end_prepare(struct tfs_tablet *tablet)
{
    tfs_resolution_destroy(&tablet->resolution);
    if (tablet->staged != NULL && tablet->staged_state != TFS_STAGED_COMMITTED)
        drop_staged(tablet);
    tfs_tablet_end_turn(tablet);
}

void tfs_tablet_end_recovery(struct tfs_tablet *tablet)
{
    if (tablet->staged != NULL && tablet->staged_state == TFS_STAGED_LOADED)
        drop_staged(tablet);
}

int tfs_tablet_ready_commit(struct tfs_tablet *tablet, const struct tfs_command *command,
                            bool *took_turn, struct tfs_error *error)
{
    const struct tfs_staged *staged = tablet->staged;
    if (staged == NULL || !tfs_batch_id_equal(staged->id, command->batch_id) ||
        tablet->staged_state == TFS_STAGED_COMMITTED)
        return tfs_fail(error, EIO, "the log commits a batch that the manifest does not have");
    if (tablet->staged_state == TFS_STAGED_RESOLVED)
        return 0;

    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    *took_turn = true;
    return resolve(tablet, command, staged, error);
}

int tfs_tablet_apply_commit(struct tfs_tablet *tablet, const struct tfs_command *command,
                            uint64_t version, uint64_t *rows, struct tfs_error *error)
{
    struct tfs_layout *edited[TFS_STORES] = {0};
    TFS_TRY(tfs_layout_copy(tablet->stores[TFS_ROW_STORE], &edited[TFS_ROW_STORE], error));
    struct tfs_layout *layout = edited[TFS_ROW_STORE];
    int code = command->replace ? tfs_layout_retire(layout, version, error) : 0;
    if (code == 0)
        code = tfs_resolution_publish(&tablet->resolution, version, layout, error);
    if (code == 0)
        code = tfs_layout_seal(layout, error);
    if (code != 0) {
        tfs_layout_release(layout);
        return code;
    }
    tfs_tablet_install(tablet, edited);
    *rows += (uint64_t)tablet->resolution.added_rows;
    tablet->staged_state = TFS_STAGED_COMMITTED;
    tfs_lock(&tablet->lock);
    tablet->manifest_stale = true;
    tfs_unlock(&tablet->lock);
    return 0;
}
