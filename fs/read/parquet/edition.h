/* One Parquet file, as a list of pieces. An edition that extends an earlier one keeps that one's
 * pieces where they were, and puts new chunks and a new footer after them, so a reader that holds
 * the earlier footer can go on. It is immutable, and shared by counting references. */
#pragma once

#include "base/list.h"
#include "fs/read/parquet/piece.h"
#include "fs/read/parquet/scratch.h"

/* What a file shows. */
struct tfs_row_groups {
    const struct tfs_column *columns;
    size_t column_count;
    TFS_LIST(struct tfs_piece *) chunks; /* one for each column, for each group in turn */
};

struct tfs_edition {
    uint64_t size;
    uint64_t live_bytes; /* the size that it would have if it extended nothing */
    uint64_t digest;     /* editions with the same one have the same bytes */
    /* Private. */
    tfs_references references;
    TFS_LIST(struct tfs_extent) extents; /* by offset */
    struct tfs_extent **by_id;
    uint64_t footer_digest;
};

struct tfs_extension {
    struct tfs_edition *earlier; /* NULL for a tight file */
    int64_t now_us;
    /* Pieces that have been superseded since before this become holes, which read as zeros. So do
     * the oldest, past twice the live bytes and 256 MiB, and those that cannot be read. */
    int64_t keep_since_us;
};

/* It may give the earlier edition again. */
int tfs_edition_create(struct tfs_scratch *scratch, const struct tfs_row_groups *groups,
                       struct tfs_extension extension, struct tfs_edition **out,
                       struct tfs_error *error);
struct tfs_edition *tfs_edition_retain(struct tfs_edition *edition);
/* Accepts NULL. */
void tfs_edition_release(struct tfs_edition *edition);

/* A sound piece of the edition, which the caller releases, or NULL. `edition` may be NULL. */
struct tfs_piece *tfs_edition_find(const struct tfs_edition *edition, struct tfs_piece_id id);

/* True if a read of a piece has failed. The other pieces of that server then count as failed too.
 */
bool tfs_edition_failed(const struct tfs_edition *edition);

/* About the memory that it keeps. */
size_t tfs_edition_memory_bytes(const struct tfs_edition *edition);

int tfs_edition_read(const struct tfs_edition *edition, uint64_t offset, char *data, size_t size,
                     struct tfs_error *error);
