/* One batch of changes to a table, of any size, that commits whole or not at all. */
#pragma once

#include "cluster/client/client.h"
#include "column/predicate.h"

/* For one thread at a time, but for tfs_write_prepare. After a failure it can only be destroyed.
 * Only after ETIMEDOUT may the batch have been written, and its message says whether. If ADD
 * PRIMARY KEY rewrites the table, inserts go on to the new one, unless the batch is bulk by then;
 * the rest is ECANCELED. */
struct tfs_write;

struct tfs_write_options {
    bool replace; /* the rows, which are all inserts, take the place of the table's */
    /* If not 0, the batch is refused with ECANCELED unless this is still the table's version. */
    uint64_t expected_version;
    /* Skips an insert of a key that exists, by then, and an update of one that does not. */
    bool ignore;
    /* With no line it still commits, on every tablet, and so moves the table's version. */
    bool even_if_empty;
    /* However small, it is staged as rowsets, and so is checked only at its commit. */
    bool as_rowsets;
    /* Waits for a majority for as long as it takes, and not for `timeout=`. */
    bool patient;
    /* With `replace`, only the rows that match are replaced, and every line must match: with no
     * line, that deletes them. Otherwise the batch is refused with ECANCELED unless each of its
     * keys has a row that matches. It is copied. */
    struct tfs_filter filter;
    /* A line that leaves out a key column takes the value that this says it equals, and one that
     * then does not match is refused. It is copied. */
    struct tfs_filter lines;
    /* Of a wide table: a replace, and the delete of a row, reach only these families. A line for
     * another is refused with EACCES. It is copied. */
    struct tfs_family_set families;
};

/* The table must have a schema. */
int tfs_client_begin(struct tfs_client *client, const struct tfs_table *table,
                     struct tfs_write_options options, struct tfs_write **out,
                     struct tfs_error *error);
/* Unless it has committed, this leaves nothing of the batch. */
void tfs_write_destroy(struct tfs_write *write);

/* Readies a piece for tfs_write_add; call it on the thread that parsed the piece. The piece has a
 * vector for every column of the schema, in order, `_row` too, and operations, lines and room for
 * keys, and it owns its bytes. What the input left out is TFS_ABSENT. This gives inserts their
 * defaults and `_row`, and encodes the keys. It refuses with EINVAL, naming the line and column, a
 * missing key, a NULL where none may be, and an increment of what is not a number. */
int tfs_write_prepare(const struct tfs_write *write, struct tfs_batch *piece,
                      struct tfs_error *error);

/* Takes a prepared piece, even on failure. Lines must ascend through the whole batch. */
int tfs_write_add(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error);

/* Both of those, for a piece that is made on the writer's thread. */
int tfs_write_take(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error);

/* While the batch is small, gives the verdict that a commit now would, and reserves its keys
 * against rivals for up to two seconds. It may wait for a rival. For a bulk batch it does nothing.
 */
int tfs_write_check(struct tfs_write *write, struct tfs_error *error);

/* Returns once the batch is durable and visible. EEXIST, ENOKEY, EINVAL and ECANCELED name the key
 * and, for a small batch, the line. With no rows and no replace it commits nothing. `version` is
 * set to the commit's, or to 0 if there was none. */
int tfs_write_commit(struct tfs_write *write, uint64_t *version, struct tfs_error *error);

/* After a commit: how many lines `ignore` skipped. */
uint64_t tfs_write_skipped(const struct tfs_write *write);

/* Hears, on a thread of the client's, how a batch ended whose commit had timed out. */
typedef void tfs_outcome_listener(void *context, uint64_t table_id, const char *message);
/* There is one listener, or NULL. Once this returns, the one before it is no longer running. */
void tfs_client_listen(struct tfs_client *client, tfs_outcome_listener *listener, void *context);
