/* Moves values between the types that a column has had. Stored values keep the type that they were
 * written with, and are converted as they are read. */
#pragma once

#include "column/schema.h"

/* True if `to` is another type, and holds every value of `from`. */
bool tfs_type_widens(struct tfs_type from, struct tfs_type to);
/* The same for a column, which in a key can only become a wider integer. */
bool tfs_column_widens(const struct tfs_column *column, struct tfs_type to);

/* The place of a type among the column's typings, or SIZE_MAX if it has never had that type. */
size_t tfs_column_typing(const struct tfs_column *column, struct tfs_type type);

/* Takes a value from one of the column's typings to its `type`, through each that lies between, so
 * the result does not depend on when it was last rewritten. Going back is for readers of the past:
 * a value that they cannot hold is later than they are, and becomes an arbitrary one. False when
 * out of memory. Between numbers it cannot fail, and `arena` may be NULL. */
bool tfs_column_convert(const struct tfs_column *column, size_t typing, struct tfs_datum *datum,
                        struct tfs_arena *arena);
