/* Finds column names regardless of letter case, outer spaces and Unicode normal form. */
#pragma once

#include "column/schema.h"

struct tfs_name {
    struct tfs_slice folded; /* code points, the same for every spelling of the name */
    const struct tfs_column *column;
};

/* EINVAL unless a user's column may have this name. */
int tfs_name_check(const char *name, struct tfs_error *error);

/* Lists the columns in the order of their folded names, and equal names in column order. */
int tfs_names_index(const struct tfs_column *columns, size_t count, struct tfs_arena *arena,
                    const struct tfs_name **out, struct tfs_error *error);

/* EINVAL if two names of an index fold alike. */
int tfs_names_check_distinct(const struct tfs_name *names, size_t count, struct tfs_error *error);

/* NULL if there is none. A later Unicode may fold two stored names alike; the exact one wins. */
const struct tfs_column *tfs_names_find(const struct tfs_name *names, size_t count,
                                        struct tfs_slice name);
