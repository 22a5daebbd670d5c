/* What a crash could undo in real files: the faulty disk's memory. Tell it of each change before
 * making it. For one thread at a time. */
#pragma once

#include "base/list.h"

enum {
    UNSYNCED_SECTOR_BYTES = 512
};

/* All zero, but for the seed, is empty. */
struct unsynced {
    uint64_t seed;
    TFS_LIST(struct unsynced_file) files;
    TFS_LIST(struct unsynced_name) names;
};

/* These bytes of the open file, or its size, are about to change. */
void unsynced_bytes(struct unsynced *unsynced, int handle, uint64_t begin, uint64_t end);
/* `path` is about to be made, removed, or replaced by `from` if that is not NULL. */
void unsynced_name(struct unsynced *unsynced, const char *path, const char *from);

void unsynced_sync_file(struct unsynced *unsynced, int handle);
void unsynced_sync_directory(struct unsynced *unsynced, const char *directory);

/* Undoes some of the changes, and leaves it empty. */
void unsynced_crash(struct unsynced *unsynced);
/* Keeps all the changes, and leaves it empty. */
void unsynced_destroy(struct unsynced *unsynced);

uint64_t unsynced_file_size(int handle);
