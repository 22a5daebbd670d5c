/* The catalog in LMDB, for the next start. For one thread at a time. */
#pragma once

#include "base/env.h"
#include "meta/catalog.h"

struct tfs_archive;

/* Unless `create` is true, a missing one is EIO. The stamp of the last save is appended to
 * `stamp`. */
int tfs_archive_open(struct tfs_env *env, const char *directory, bool create,
                     struct tfs_buffer *stamp, struct tfs_archive **out, struct tfs_error *error);
void tfs_archive_destroy(struct tfs_archive *archive);

/* Gives a reference to what is stored, and writes nothing. */
int tfs_archive_read(struct tfs_env *env, const char *directory, const struct tfs_catalog **out,
                     struct tfs_error *error);
/* Reads it in a child process. EIO if damage makes that crash; other damage is left to the caller's
 * own read. */
int tfs_archive_probe(struct tfs_env *env, const char *directory, struct tfs_error *error);

/* What is stored. It lasts until the next save. */
const struct tfs_catalog *tfs_archive_catalog(const struct tfs_archive *archive);

/* Stores what differs, with the stamp, in one transaction. A failure changes nothing. */
int tfs_archive_save(struct tfs_archive *archive, const struct tfs_catalog *catalog,
                     struct tfs_slice stamp, struct tfs_error *error);
/* The same, but it stores everything, in a new file. That heals any damage to the old one, which
 * could not be read without the risk of a crash. */
int tfs_archive_rewrite(struct tfs_archive *archive, const struct tfs_catalog *catalog,
                        struct tfs_slice stamp, struct tfs_error *error);
