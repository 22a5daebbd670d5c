/* Turns the bytes that one process writes to one open file into batches. It knows no FUSE, and is
 * for one thread at a time.
 *
 *   bytes -> intake -> text -> cutter -> pieces -> header -> jobs -> batches -> write
 *
 * In a table with no schema, the jobs survey the pieces instead, and the bytes are kept. At the
 * commit they go the whole way again; see first_batch.h. */
#pragma once

#include "cluster/client/write.h"
#include "format/syntax.h"
#include "fs/view/with.h"

struct tfs_loader;
struct tfs_seats;

/* One of the files that a batch is made of. */
struct tfs_input_file {
    enum tfs_syntax syntax;
    uint64_t lines_before; /* is added to the numbers of its lines, which thus ascend through the
                              batch */
};

struct tfs_tally {
    uint64_t rows;
    uint64_t skipped; /* by with/skip-bad and with/ignore */
};

struct tfs_loader_options {
    /* What each line does, or 0 if its `_op` column says. */
    enum tfs_operation operation;
    enum tfs_syntax syntax;
    const struct tfs_with *with; /* may be NULL; it must outlive the loader */
    /* Of a wide table: if not NULL, a family that the writer may not change, and that the delete of
     * a whole row would reach. It must outlive the loader. */
    const char *barred_family;
    /* Shared by the loaders of a mount. NULL for a stream, or if there can be no crowd. */
    struct tfs_seats *seats;
    /* Tells of lines that were skipped. May be NULL. */
    void (*note)(void *context, const char *message);
    void *context;
};

int tfs_loader_create(struct tfs_client *client, const struct tfs_table *table,
                      struct tfs_loader_options options, struct tfs_loader **out,
                      struct tfs_error *error);
/* Discards the batch in progress. */
void tfs_loader_destroy(struct tfs_loader *loader);

/* For its schema, which a first batch gives it. */
const struct tfs_table *tfs_loader_table(const struct tfs_loader *loader);

/* Gives a loader that has had no bytes the header that `sibling` has read, if any, for a process
 * that writes to the same open file. Nothing else may use the sibling meanwhile. */
int tfs_loader_inherit(struct tfs_loader *loader, const struct tfs_loader *sibling,
                       struct tfs_error *error);

/* Sets the options of the next batch only; call it before that batch's first byte. */
void tfs_loader_set_next(struct tfs_loader *loader, struct tfs_write_options options);

/* Takes the next bytes, cut anywhere. While the batch is small, its complete lines are parsed and
 * checked before this returns; later, a refusal may come from an earlier write. After a refusal,
 * writes and the commit repeat it. Messages begin with the place: "line 7, column price: ". */
int tfs_loader_write(struct tfs_loader *loader, struct tfs_slice bytes, struct tfs_error *error);

/* Comes before the first byte of each file of a batch that has several. It ends the one before, and
 * forgets its header and all else that it showed. It sets `lines_before`. A refusal is as that of a
 * write. */
int tfs_loader_next_file(struct tfs_loader *loader, struct tfs_input_file *file,
                         struct tfs_error *error);

/* Of the batch so far, or else of the last commit. */
struct tfs_tally tfs_loader_tally(const struct tfs_loader *loader);

/* Ends the batch, whose last line needs no line end, and commits it. `version` is as for
 * tfs_write_commit. Whatever the result, later writes begin a new batch under the same header.
 * With no byte written there is no batch: nothing is committed, and the next one keeps its options.
 * A first batch that is refused leaves no schema. */
int tfs_loader_commit(struct tfs_loader *loader, uint64_t *version, struct tfs_error *error);

/* Commits the complete lines so far, for a stream. The rest begins the next batch, in which the
 * lines' numbers go on. A refusal is as that of a write. */
int tfs_loader_commit_lines(struct tfs_loader *loader, uint64_t *version, struct tfs_error *error);

/* Ends the batch, and commits nothing. */
void tfs_loader_discard(struct tfs_loader *loader);
