/* LMDB does its own I/O, so its data.mdb is an unnamed file on tmpfs, for which the simulated disk
 * has a name. No thread runs inside a transaction, so a crash always finds the last commit. */
#include "sim/env/machine.h"
#include "sim/env/wrap.h"

#include <limits.h>
#include <lmdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

SIM_WRAP(mdb_env_open);
SIM_WRAP(mdb_txn_begin);

int wrap_mdb_env_open(MDB_env *lmdb, const char *file_path, unsigned flags, mdb_mode_t mode)
{
    struct sim_process *process = sim_process();
    struct sim_disk *disk = &process->machine->disk;
    char path[PATH_MAX];
    TFS_TRY(sim_disk_enter(process, SIM_CALL_READ));
    const char *name = strrchr(file_path, '/') + 1;
    snprintf(path, sizeof path, "%.*s", (int)(name - 1 - file_path), file_path);
    struct sim_inode *folder = sim_disk_find(disk, path);
    struct sim_inode *file = folder != NULL ? sim_inode_find(folder, name) : NULL;
    if (folder == NULL || (file == NULL && (flags & MDB_RDONLY) != 0))
        return ENOENT;
    if (file == NULL) {
        file = sim_inode_create(disk, false);
        file->real_file = memfd_create("data.mdb", MFD_CLOEXEC);
        sim_inode_link(folder, name, file, false);
        sim_inode_release(file);
    }
    snprintf(path, sizeof path, "/proc/self/fd/%d", file->real_file);
    return real_mdb_env_open(lmdb, path, flags | MDB_NOSYNC, mode);
}

/* The commit's time and faults come first. */
int wrap_mdb_txn_begin(MDB_env *lmdb, MDB_txn *parent, unsigned flags, MDB_txn **transaction)
{
    const struct sim_disk *disk = &sim_process()->machine->disk;
    bool writes = (flags & MDB_RDONLY) == 0;
    TFS_TRY(sim_disk_enter(sim_process(), writes ? SIM_CALL_SYNC : SIM_CALL_READ));
    if (writes && disk->used_bytes >= disk->room_bytes) {
        sim_count(SIM_NO_SPACE);
        return ENOSPC;
    }
    return real_mdb_txn_begin(lmdb, parent, flags, transaction);
}
