/* The one way to a cluster's tables. This header has the catalog; write.h, snapshot.h and inspect.h
 * have the rest. Calls on a client are safe from any thread. A table that has been dropped is
 * ENOENT, and so is one whose schema has been written anew since it was looked up. */
#pragma once

#include "base/runtime.h"
#include "cluster/master/census.h"
#include "cluster/master/orders.h"
#include "engine/tablet/description.h"
#include "meta/table.h"

struct tfs_client;
struct tfs_node;

/* A client of the one-node cluster in this process. */
int tfs_client_create(struct tfs_node *node, struct tfs_client **out, struct tfs_error *error);

struct tfs_client_options {
    const char *masters;  /* HOST:PORT, separated by commas */
    const char *key_file; /* or NULL */
    int64_t timeout_us;
    bool follower_reads;
};

/* A client of a cluster in other processes. It returns once it has read the catalog. */
int tfs_client_connect(struct tfs_runtime *runtime, const struct tfs_client_options *options,
                       struct tfs_client **out, struct tfs_error *error);
/* Everything made from it must have been destroyed. Accepts NULL. */
void tfs_client_destroy(struct tfs_client *client);

struct tfs_runtime *tfs_client_runtime(struct tfs_client *client);
int tfs_client_space(struct tfs_client *client, struct tfs_space *space, struct tfs_error *error);

/* True if other processes may change the tables. */
bool tfs_client_is_remote(const struct tfs_client *client);
/* Learns of the changes to the catalog that were acknowledged before the call. If no master answers
 * it gives up after a few seconds, and from then on at once, until one does. */
void tfs_client_refresh(struct tfs_client *client);
/* Call it before showing a table that has no schema as empty. No tablet can say that such a table
 * has had its first batch, so this waits for the masters. ECANCELED if it has a schema by now. */
int tfs_client_confirm_blank(struct tfs_client *client, uint64_t table_id, struct tfs_error *error);

/* The first two refresh, and the third waits for nothing. The caller releases what they give. */
int tfs_client_list(struct tfs_client *client, struct tfs_tables *out, struct tfs_error *error);
int tfs_client_find(struct tfs_client *client, const char *name, const struct tfs_table **out,
                    struct tfs_error *error);
int tfs_client_get(struct tfs_client *client, uint64_t table_id, const struct tfs_table **out,
                   struct tfs_error *error);

/* A table with no schema. EEXIST, or EINVAL for a name that is not allowed. */
int tfs_client_make(struct tfs_client *client, const char *name, struct tfs_ownership ownership,
                    const struct tfs_table **out, struct tfs_error *error);
int tfs_client_rename(struct tfs_client *client, const struct tfs_table *table, const char *name,
                      struct tfs_error *error);
/* Any part of `change` may be TFS_KEEP. ESTALE if the table no longer has the owner it shows. */
int tfs_client_own(struct tfs_client *client, const struct tfs_table *table,
                   struct tfs_ownership change, struct tfs_error *error);
/* The same for one of its families. */
int tfs_client_own_family(struct tfs_client *client, const struct tfs_table *table,
                          struct tfs_family_owner change, struct tfs_error *error);
/* Frees the table's space before it returns, but for what open files hold. Unless `with_rows`,
 * a table that has rows is ENOTEMPTY. */
int tfs_client_drop(struct tfs_client *client, const struct tfs_table *table, bool with_rows,
                    struct tfs_error *error);

/* Gives the table a schema. One equivalent to the present one changes nothing; otherwise a table
 * with rows is refused with EINVAL, naming ALTER. With `check_only`, it only gives that verdict. */
int tfs_client_alter(struct tfs_client *client, const struct tfs_table *table,
                     const struct tfs_schema *schema, bool check_only, struct tfs_error *error);

/* The same, but it leaves the table with no schema, and with a key clause, which may be "". */
int tfs_client_undefine(struct tfs_client *client, const struct tfs_table *table,
                        const char *key_clause, bool check_only, struct tfs_error *error);

/* ALTER TABLE, to a schema that was made from the table's by column/alter.h. EINVAL or EEXIST if
 * the rows do not allow it; with `check_only`, it only gives that verdict. ESTALE or ECANCELED if
 * the table changed meanwhile, and then nothing has. */
int tfs_client_change_schema(struct tfs_client *client, const struct tfs_table *table,
                             const struct tfs_schema *schema, bool check_only,
                             struct tfs_error *error);

/* Returns once the masters have taken the order, and before it has been carried out. */
int tfs_client_order(struct tfs_client *client, enum tfs_order order, struct tfs_slice address,
                     struct tfs_error *error);

/* The servers and tablets, in `arena`. With no master it is ETIMEDOUT, as soon as a refresh. */
int tfs_client_census(struct tfs_client *client, struct tfs_arena *arena, struct tfs_census *census,
                      struct tfs_error *error);
/* The same from the catalog last seen, so every server is down and every tablet unavailable. */
int tfs_client_last_census(struct tfs_client *client, struct tfs_arena *arena,
                           struct tfs_census *census, struct tfs_error *error);

struct tfs_table_stat {
    uint64_t version; /* of the last commit, or of the schema; 0 with no schema */
    uint64_t rows;
    uint64_t stored_bytes;
};

/* Quick: it reads no data. */
int tfs_client_stat(struct tfs_client *client, const struct tfs_table *table,
                    struct tfs_table_stat *stat, struct tfs_error *error);

/* Of one tablet, or with 0 of them all. It reads no rows, and waits for no election: EAGAIN if some
 * tablet has no replica in reach. */
int tfs_client_text_size(struct tfs_client *client, const struct tfs_table *table,
                         uint64_t tablet_id, bool with_past, struct tfs_text_size *size,
                         struct tfs_error *error);

enum tfs_upkeep {
    TFS_UPKEEP_FLUSH,
    TFS_UPKEEP_SCRUB,
    TFS_UPKEEP_SPLIT, /* each tablet that has two keys or more, once */
    TFS_UPKEEP_COMPACT
};

/* Returns when the work is done, and the space that it freed is given back. */
int tfs_client_upkeep(struct tfs_client *client, const struct tfs_table *table,
                      enum tfs_upkeep upkeep, struct tfs_error *error);
