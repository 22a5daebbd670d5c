/* The layout of a CFile. Private to this folder.
 *
 *     header  chunk...  index (one frame)  trailer (the index's offset, u64)
 */
#pragma once

#include "engine/cfile/cfile.h"
#include "engine/cfile/dump.h"

enum {
    TFS_CFILE_TRAILER_BYTES = 8
};

/* Appends the index and the trailer to the file that begins at `start` in `out`. Offsets and row
 * numbers follow from the sizes, so those in `index` are not read. */
void tfs_cfile_index_encode(struct tfs_buffer *out, size_t start,
                            const struct tfs_cfile_index *index);

/* A CFile's bytes, wherever they are. `read` is asked only for ranges inside `size`. */
struct tfs_cfile_bytes {
    uint64_t size;
    int (*read)(void *context, uint64_t offset, void *data, size_t size, struct tfs_error *error);
    void *context;
};

/* Verifies the header, the trailer and the index, which goes in `arena`. Its chunks and pages then
 * tile the rest of the file. */
int tfs_cfile_index_load(const struct tfs_cfile_bytes *file, struct tfs_arena *arena,
                         struct tfs_cfile_index *index, struct tfs_error *error);
/* The same, of a block. */
int tfs_cfile_index_of(struct tfs_block *block, struct tfs_arena *arena,
                       struct tfs_cfile_index *index, struct tfs_error *error);
