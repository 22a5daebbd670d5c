#include "rig.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

struct rig rig_start(uint64_t seed)
{
    struct tfs_error error;
    struct rig rig = {unit_world_create(TFS_MIB, 0), faulty_disk_create(seed), NULL};
    rig.world->runtime->env = faulty_disk_env(rig.disk);
    OK(rig_open(&rig, &error));
    return rig;
}

int rig_open(struct rig *rig, struct tfs_error *error)
{
    return tfs_raftlog_open(rig->world->runtime, rig->world->directory, RIG_SERVER_ID,
                            &rig->raftlog, error);
}

void rig_close(struct rig *rig)
{
    tfs_raftlog_destroy(rig->raftlog);
    rig->raftlog = NULL;
}

void rig_finish(struct rig *rig)
{
    rig_close(rig);
    assert_int_equal(faulty_disk_counts(rig->disk).open_files, 0);
    unit_world_destroy(rig->world);
    faulty_disk_destroy(rig->disk);
}

struct tfs_path rig_segment_path(const struct rig *rig, uint64_t number)
{
    struct tfs_error error;
    struct tfs_path path;
    OK(tfs_path_format(&path, &error, "%s/%" PRIu64 ".wal", rig->world->directory, number));
    return path;
}

uint64_t rig_log_bytes(const struct rig *rig)
{
    struct tfs_error error;
    uint64_t *numbers = NULL;
    size_t count = 0;
    uint64_t bytes = 0;
    OK(tfs_directory_numbers(&rig->world->env, rig->world->directory, ".wal", &numbers, &count,
                             &error));
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        struct tfs_path path = rig_segment_path(rig, numbers[i]);
        assert_int_equal(stat(path.text, &status), 0);
        bytes += (uint64_t)status.st_size;
    }
    free(numbers);
    return bytes;
}

void rig_overwrite(const struct rig *rig, uint64_t number, uint64_t offset, const void *bytes,
                   size_t size)
{
    struct tfs_path path = rig_segment_path(rig, number);
    int handle = open(path.text, O_WRONLY);
    assert_int_equal(pwrite(handle, bytes, size, (off_t)offset), size);
    close(handle);
}

static char filler(uint64_t value)
{
    return (char)(value % 251);
}

static int apply(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error)
{
    struct tally *tally = TFS_CONTAINER(machine, struct tally, machine);
    uint64_t value;
    memcpy(&value, entry->data.data, sizeof value);
    const char *rest = entry->data.data + sizeof value;
    size_t rest_size = entry->data.size - sizeof value;
    if (rest_size > 0 && (rest[0] != filler(value) || memcmp(rest, rest + 1, rest_size - 1) != 0))
        return tfs_fail(error, EPROTO, "the command has changed");
    /* Entry 1 is the configuration. */
    if (entry->index != tally->now.count + 2 || entry->stamp.size > sizeof tally->now.stamp)
        return tfs_fail(error, EPROTO, "the entry is out of order");
    tally->now.count++;
    tally->now.sum += value;
    tally->now.stamp_size = entry->stamp.size;
    memcpy(tally->now.stamp, entry->stamp.data, entry->stamp.size);
    if (reply != NULL)
        *(uint64_t *)reply = value;
    return tally->hook != NULL ? tally->hook(tally, error) : 0;
}

static void ask(struct tfs_machine *machine)
{
    TFS_CONTAINER(machine, struct tally, machine)->snapshots_asked++;
}

int tally_open(struct rig *rig, uint64_t group_id, struct tally *tally, struct tfs_error *error)
{
    tally->machine = (struct tfs_machine){.apply = apply, .snapshot = ask};
    tally->now = tally->saved;
    struct tfs_slice stamp = {tally->saved.stamp, tally->saved.stamp_size};
    return tfs_group_open(rig->raftlog, group_id, stamp, &tally->machine, &tally->group, error);
}

void tally_close(struct tally *tally)
{
    tfs_group_close(tally->group);
    tally->group = NULL;
}

int tally_add(struct tally *tally, uint64_t value, size_t size, struct tfs_error *error)
{
    char *command = malloc(size);
    if (command == NULL)
        abort();
    memset(command, filler(value), size);
    memcpy(command, &value, sizeof value);
    uint64_t reply = ~value;
    int code = tfs_group_propose(tally->group, (struct tfs_slice){command, size}, &reply, error);
    free(command);
    return code == 0 && reply != value ? tfs_fail(error, EPROTO, "the reply is wrong") : code;
}

int tally_save(struct tally *tally, struct tfs_error *error)
{
    tally->saved = tally->now;
    struct tfs_slice stamp = {tally->saved.stamp, tally->saved.stamp_size};
    return tfs_group_snapshot_taken(tally->group, stamp, error);
}
