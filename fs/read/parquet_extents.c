#include "fs/read/parquet_extents.h"

#include <stdlib.h>

struct extent_file {
    struct tfs_content content;
    struct tfs_extents extents;
};

int tfs_extents_add(struct tfs_extents *extents, struct tfs_extent extent, struct tfs_error *error)
{
    extent.offset = extents->size;
    int code = TFS_PUSH(&extents->list, extent, error);
    if (code == 0)
        extents->size += extent.size;
    else
        tfs_content_destroy(extent.stored);
    return code;
}

void tfs_extents_destroy(struct tfs_extents *extents)
{
    for (size_t i = 0; i < extents->list.count; i++)
        tfs_content_destroy(extents->list.items[i].stored);
    free(extents->list.items);
    tfs_content_destroy(extents->made);
    *extents = (struct tfs_extents){0};
}

/* The last extent that begins at or before `offset`. */
static const struct tfs_extent *find_extent(const struct tfs_extents *extents, uint64_t offset)
{
    size_t low = 0;
    size_t high = extents->list.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (extents->list.items[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return &extents->list.items[low];
}

static int read_file(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                     struct tfs_error *error)
{
    const struct tfs_extents *extents =
        &TFS_CONTAINER(content, struct extent_file, content)->extents;
    for (const struct tfs_extent *extent = find_extent(extents, offset); size > 0; extent++) {
        struct tfs_content *source = extent->stored != NULL ? extent->stored : extents->made;
        uint64_t skipped = offset - extent->offset;
        size_t part = TFS_MIN(size, extent->size - skipped);
        TFS_TRY(source->read(source, extent->made_offset + skipped, data, part, error));
        offset += part;
        data += part;
        size -= part;
    }
    return 0;
}

static void destroy_file(struct tfs_content *content)
{
    struct extent_file *file = TFS_CONTAINER(content, struct extent_file, content);
    tfs_extents_destroy(&file->extents);
    free(file);
}

int tfs_extents_open(struct tfs_extents *extents, struct tfs_content **out, struct tfs_error *error)
{
    struct extent_file *file = malloc(sizeof *file);
    if (file == NULL)
        return tfs_no_memory(error);
    *file = (struct extent_file){{extents->size, read_file, destroy_file}, *extents};
    *extents = (struct tfs_extents){0};
    *out = &file->content;
    return 0;
}
