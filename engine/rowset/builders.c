#include "engine/rowset/builders.h"

#include "column/family.h"
#include "column/family_choice.h"

#include <stdlib.h>

/* However many families there are, their unfinished rowsets take about this much. */
#define MAX_OPEN_BYTES (2 * TFS_ROWSET_BYTES)

struct tfs_family_builder {
    struct tfs_builder builder;
    const struct tfs_schema *schema;
    size_t name_size;
    char name[];
};

static void close_all(struct tfs_builders *builders)
{
    for (size_t i = 0; i < builders->open.count; i++) {
        tfs_builder_close(&builders->open.items[i]->builder);
        tfs_schema_release(builders->open.items[i]->schema);
        free(builders->open.items[i]);
    }
    builders->open.count = 0;
}

static int finish_all(struct tfs_builders *builders, struct tfs_error *error)
{
    int code = 0;
    for (size_t i = 0; code == 0 && i < builders->open.count; i++) {
        tfs_rowsets rowsets = {0};
        code = tfs_builder_finish(&builders->open.items[i]->builder, &rowsets, error);
        for (size_t at = 0; code == 0 && at < rowsets.count; at++)
            code =
                tfs_rowsets_take(&builders->written, tfs_rowset_retain(rowsets.items[at]), error);
        tfs_rowsets_destroy(&rowsets);
    }
    close_all(builders);
    return code;
}

static int keep_within_memory(struct tfs_builders *builders, struct tfs_error *error)
{
    size_t bytes = 0;
    builders->unmeasured_bytes = 0;
    for (size_t i = 0; i < builders->open.count; i++) {
        const struct tfs_builder *builder = &builders->open.items[i]->builder;
        bytes += builder->base != NULL ? tfs_rowset_writer_bytes(builder->base) : 0;
        bytes += builder->unpacked != NULL ? builder->unpacked->arena.bytes : 0;
    }
    return bytes > MAX_OPEN_BYTES ? finish_all(builders, error) : 0;
}

int tfs_builders_pick(struct tfs_builders *builders, struct tfs_slice key, size_t bytes,
                      struct tfs_builder **out, struct tfs_error *error)
{
    if (builders->open.count > 1 && builders->unmeasured_bytes > TFS_PAGE_BYTES)
        TFS_TRY(keep_within_memory(builders, error));
    builders->unmeasured_bytes += bytes;
    struct tfs_slice name = tfs_family_of_key(builders->schema, key);
    for (size_t i = 0; i < builders->open.count; i++) {
        struct tfs_family_builder *each = builders->open.items[i];
        *out = &each->builder;
        if (tfs_slice_equal(name, (struct tfs_slice){each->name, each->name_size}))
            return 0;
    }
    TFS_TRY(TFS_RESERVE(&builders->open, 1, error));
    struct tfs_family_builder *added = calloc(1, sizeof *added + name.size);
    if (added == NULL)
        return tfs_no_memory(error);
    builders->open.items[builders->open.count++] = added;
    added->name_size = name.size;
    if (name.size > 0)
        memcpy(added->name, name.data, name.size);
    *out = &added->builder;
    TFS_TRY(tfs_schema_for_family(builders->schema, name, &added->schema, error));
    return tfs_builder_open(builders->site, added->schema, builders->born, *out, error);
}

int tfs_builders_finish(struct tfs_builders *builders, tfs_rowsets *out, struct tfs_error *error)
{
    TFS_TRY(finish_all(builders, error));
    *out = builders->written;
    builders->written = (tfs_rowsets){0};
    return 0;
}

void tfs_builders_close(struct tfs_builders *builders)
{
    close_all(builders);
    free(builders->open.items);
    tfs_rowsets_destroy(&builders->written);
}
