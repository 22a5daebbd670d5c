#include "engine/rowset/breadth.h"

#include "base/runtime.h"
#include "engine/cfile/cfile.h"
#include "engine/rowset/writer.h"

#define MAX_PAGE_BYTES (TFS_MAX_VALUE_BYTES + TFS_PAGE_BYTES)

/* A page's width as text is in the index, and is no less than its size. */
int tfs_rowset_add_page_bytes(struct tfs_cache *cache, const struct tfs_rowset *rowset,
                              const struct tfs_column *columns, size_t column_count,
                              uint64_t *bytes, struct tfs_error *error)
{
    for (size_t i = 0; i < column_count; i++) {
        const struct tfs_part *part = tfs_rowset_base(rowset, columns[i].id);
        if (part == NULL || tfs_type_storage(columns[i].type) != TFS_STORE_BYTES)
            continue;
        struct tfs_cfile cfile = {0};
        TFS_TRY(tfs_cfile_open(cache, part->block, &cfile, error));
        uint64_t widest = 0;
        for (size_t page = 0; page < cfile.index->page_count; page++)
            widest = TFS_MAX(widest, cfile.index->chunks[0].pages[page].csv_bytes);
        tfs_cfile_close(&cfile);
        *bytes += TFS_MIN(widest, MAX_PAGE_BYTES);
    }
    return 0;
}

/* Only its last change takes a file past TFS_DELTA_FILE_BYTES. */
bool tfs_rowset_has_long_change(const struct tfs_rowset *rowset)
{
    for (size_t kind = TFS_PART_UNDO; kind <= TFS_PART_REDO; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            if (rowset->parts[kind].items[i].deltas.cell_bytes > TFS_LONG_ROW_BYTES)
                return true;
        }
    }
    return false;
}
