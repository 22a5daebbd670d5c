/* The files of a server that has started afresh. Each is renamed where it lies, since a folder may
 * be a link to another disk: NAME becomes NAME.asideN, and N counts the fresh starts. */
#pragma once

#include "base/file.h"
#include "base/list.h"

typedef TFS_LIST(uint64_t) tfs_aside_tablets;

/* Sets aside what the directory's folders hold, and gives the name that `identity` is to have.
 * Until a file has that name, a repeat uses the same N. */
int tfs_aside_move(struct tfs_env *env, const char *directory, struct tfs_path *identity,
                   struct tfs_error *error);
int tfs_aside_exists(struct tfs_env *env, const char *directory, bool *exists,
                     struct tfs_error *error);
/* Appends the id of each tablet whose manifest has been set aside. */
int tfs_aside_list(struct tfs_env *env, const char *directory, tfs_aside_tablets *tablets,
                   struct tfs_error *error);
/* Removes them all. After a crash or a failure, tfs_aside_exists finds whatever is left. */
int tfs_aside_remove(struct tfs_env *env, const char *directory, struct tfs_error *error);
