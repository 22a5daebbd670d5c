/* The files that tools write beside a target and then rename over it. Each is a scratch file with a
 * name in a table's directory or one of its views. Safe from any thread. */
#pragma once

#include "base/runtime.h"
#include "fs/process/caller.h"
#include "meta/table.h"

enum {
    TFS_MAX_TEMPORARIES = 256 /* each holds a descriptor */
};

struct tfs_temporaries;
struct tfs_temporary;

/* A directory that can hold them. */
struct tfs_folder {
    uint64_t table_id;
    uint64_t serial;
};

/* The entry that was renamed to a temporary file, as it was then. */
struct tfs_origin {
    uint64_t serial;
    int64_t modified_us;
};

struct tfs_temporary_stat {
    uint64_t id; /* never reused */
    struct tfs_ownership ownership;
    uint64_t size;
    int64_t modified_us;
    struct tfs_origin origin; /* all zero once it is changed */
};

/* True for the shapes of name that need no target: .x, x~, x.tmp, x.part, sedXXXXXX, tmpXXXXXX. */
bool tfs_name_is_temporary(const char *name);

int tfs_temporaries_create(struct tfs_runtime *runtime, struct tfs_temporaries **out,
                           struct tfs_error *error);
/* Every file must have been closed. */
void tfs_temporaries_destroy(struct tfs_temporaries *all);

/* Calls `visit`, under the set's lock, for each name in the folder until it returns non-zero. */
int tfs_temporaries_list(struct tfs_temporaries *all, struct tfs_folder folder,
                         int (*visit)(void *context, const char *name, uint64_t id), void *context);
void tfs_temporaries_drop_table(struct tfs_temporaries *all, uint64_t table_id);
/* True while the caller's process holds open a file that it made with a name that ends in "~". */
bool tfs_temporaries_backing_up(struct tfs_temporaries *all, struct tfs_caller *caller);
/* True if the caller's process has made a file in the folder that is named after `target`, such as
 * tmp_TARGET or TARGET.tmp. */
bool tfs_temporaries_replacing(struct tfs_temporaries *all, struct tfs_caller *caller,
                               struct tfs_folder folder, const char *target);

/* Makes an empty file with no name, and opens it. EFBIG if there are too many. */
int tfs_temporary_make(struct tfs_temporaries *all, struct tfs_caller *caller, uint32_t mode,
                       struct tfs_temporary **out, struct tfs_error *error);
/* A file lives while it has a name or is open; after that, ENOENT. */
int tfs_temporary_open(struct tfs_temporaries *all, uint64_t id, struct tfs_temporary **out,
                       struct tfs_error *error);
/* Accepts NULL. */
void tfs_temporary_close(struct tfs_temporary *temporary);

/* Gives the file this name, which any other file loses. */
int tfs_temporary_name(struct tfs_temporary *temporary, struct tfs_folder folder, const char *name,
                       struct tfs_error *error);
/* After `committed`, changes are refused, because they could no longer reach the table. */
void tfs_temporary_unname(struct tfs_temporary *temporary, bool committed);

struct tfs_temporary_stat tfs_temporary_stat(struct tfs_temporary *temporary);
/* Any part of `change` may be TFS_KEEP. */
void tfs_temporary_own(struct tfs_temporary *temporary, struct tfs_ownership change);
void tfs_temporary_set_origin(struct tfs_temporary *temporary, struct tfs_origin origin);

/* `got` is less than `size` only at the end of the file. */
int tfs_temporary_read(struct tfs_temporary *temporary, uint64_t offset, char *data, size_t size,
                       size_t *got, struct tfs_error *error);

#define TFS_AT_END UINT64_MAX
/* `offset` may be TFS_AT_END. */
int tfs_temporary_write(struct tfs_temporary *temporary, uint64_t offset, struct tfs_slice bytes,
                        struct tfs_error *error);
int tfs_temporary_truncate(struct tfs_temporary *temporary, uint64_t size, struct tfs_error *error);
