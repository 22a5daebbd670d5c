/* Applies an entry of the log: its verdict, its version, and the moment that it becomes visible. */
#include "engine/store/edit.h"
#include "engine/tablet/state.h"

#include <inttypes.h>

int tfs_tablet_check_condition(struct tfs_tablet *tablet, const struct tfs_command *command,
                               struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    uint64_t version = tablet->applied.version;
    bool broken = tablet->broken;
    tfs_unlock(&tablet->lock);
    if (broken)
        return tfs_fail(error, EIO, "the tablet is read-only after a failure; mount it again");
    if (command->epoch != tablet->epoch || command->schema_version != tablet->schema->version)
        return tfs_fail(error, ECANCELED, "the table was altered while the batch was written");
    if (command->expected_version != 0 && command->expected_version != version)
        return tfs_fail(error, ECANCELED,
                        "the table has changed since this process read it, from version %" PRIu64
                        " to %" PRIu64 ": read it again, and then save",
                        command->expected_version, version);
    return 0;
}

static int make_changes(struct tfs_tablet *tablet, const struct tfs_command *command,
                        struct tfs_checkpoint *next, struct tfs_error *error)
{
    uint64_t version = TFS_MAX(command->version, next->version + 1);
    uint64_t rows = command->replace ? 0 : next->rows;
    if (command->kind == TFS_COMMAND_WRITE)
        TFS_TRY(tfs_tablet_apply_write(tablet, command, version, &rows, error));
    else
        TFS_TRY(tfs_tablet_apply_commit(tablet, command, version, &rows, error));
    TFS_TRY(tfs_commits_add(tablet->stores[TFS_COMMIT_STORE], command, version, error));
    next->version = version;
    next->rows = rows;
    return 0;
}

static int publish(struct tfs_tablet *tablet, const struct tfs_checkpoint *next,
                   struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_checkpoint *applied = &tablet->applied;
    tfs_lock(&tablet->lock);
    applied->index = next->index;
    applied->version = next->version;
    applied->rows = next->rows;
    applied->stamp.size = 0;
    tfs_buffer_put(&applied->stamp, stamp.data, stamp.size);
    int code = tfs_buffer_check(&applied->stamp, error);
    tfs_unlock(&tablet->lock);
    return code;
}

int tfs_tablet_apply(struct tfs_tablet *tablet, uint64_t index, struct tfs_slice stamp,
                     struct tfs_slice entry, struct tfs_verdict *verdict, struct tfs_error *error)
{
    struct tfs_command command = {0};
    bool took_turn = false;
    int code = tfs_command_decode(entry, &command, error);
    if (code == 0)
        code = tfs_tablet_check_condition(tablet, &command, error);
    if (code == 0 && command.kind == TFS_COMMAND_COMMIT)
        code = tfs_tablet_ready_commit(tablet, &command, &took_turn, error);

    tfs_lock(&tablet->applying);
    struct tfs_checkpoint next = {index, tablet->applied.version, tablet->applied.rows, {0}};
    if (code == 0)
        code = make_changes(tablet, &command, &next, error);
    verdict->version = code == 0 ? next.version : 0;
    if (tfs_is_refusal(code)) {
        verdict->refusal = *error;
        code = 0;
    }
    if (code == 0)
        code = publish(tablet, &next, stamp, error);
    if (code != 0)
        tfs_tablet_break(tablet);
    tfs_unlock(&tablet->applying);
    if (took_turn)
        tfs_tablet_end_prepare(tablet, code != 0);
    return code;
}
