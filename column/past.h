/* The schemas that a table had before its last ALTER. A "version" here is the table's, unless it is
 * said to be a schema's. */
#pragma once

#include "column/schema.h"

/* The schema that held at a version, or else the earliest that is known. It lasts as long as
 * `schema`. */
const struct tfs_schema *tfs_schema_at(const struct tfs_schema *schema, uint64_t version);
/* That schema's version, or a lower one if it is no longer known. */
uint32_t tfs_schema_version_at(const struct tfs_schema *schema, uint64_t version);

/* The schema that a partition's tablets began with, from which a new replica replays their logs. */
const struct tfs_schema *tfs_schema_of_birth(const struct tfs_schema *schema, size_t partition);

/* The column's type in a schema of that version. */
struct tfs_type tfs_column_type_in(const struct tfs_column *column, uint32_t schema_version);

/* A schema for a store, in which names mean nothing. It has the types of the schema whose version
 * is `typed_as`, and with the present columns those dropped after the one whose version is
 * `kept_from`. */
int tfs_schema_for_store(const struct tfs_schema *schema, uint32_t typed_as, uint32_t kept_from,
                         const struct tfs_schema **out, struct tfs_error *error);

/* A copy without the schemas that only versions below `oldest` had, but for those of a birth.
 * EFBIG if too many remain. */
int tfs_schema_forget(const struct tfs_schema *schema, uint64_t oldest,
                      const struct tfs_schema **out, struct tfs_error *error);

/* A copy that holds from version `since`. */
int tfs_schema_date(const struct tfs_schema *schema, uint64_t since, const struct tfs_schema **out,
                    struct tfs_error *error);
