#include "engine/bulk/staged.h"

#include "column/wide.h"
#include "engine/store/probe.h"

#include <stdlib.h>

int tfs_staged_create(struct tfs_batch_id id, struct tfs_staged **out, struct tfs_error *error)
{
    struct tfs_staged *staged = calloc(1, sizeof *staged);
    if (staged == NULL)
        return tfs_no_memory(error);
    staged->id = id;
    staged->references = 1;
    *out = staged;
    return 0;
}

struct tfs_staged *tfs_staged_retain(struct tfs_staged *staged)
{
    tfs_reference_add(&staged->references);
    return staged;
}

void tfs_staged_release(struct tfs_staged *staged)
{
    if (staged == NULL || !tfs_reference_drop(&staged->references))
        return;
    for (size_t i = 0; i < staged->groups.count; i++)
        tfs_rowset_release(staged->groups.items[i].rowset);
    free(staged->groups.items);
    tfs_layout_release(staged->keys);
    free(staged);
}

int tfs_staged_add(struct tfs_staged *staged, struct tfs_staged_group group,
                   struct tfs_error *error)
{
    int code = TFS_PUSH(&staged->groups, group, error);
    if (code != 0)
        tfs_rowset_release(group.rowset);
    return code;
}

static int compare_min_keys(const void *a, const void *b)
{
    return tfs_slice_compare(((const struct tfs_staged_group *)a)->rowset->min_key,
                             ((const struct tfs_staged_group *)b)->rowset->min_key);
}

int tfs_staged_seal(struct tfs_staged *staged, struct tfs_runtime *runtime,
                    const struct tfs_schema *schema, struct tfs_error *error)
{
    if (staged->groups.count > 0)
        qsort(staged->groups.items, staged->groups.count, sizeof *staged->groups.items,
              compare_min_keys);
    TFS_TRY(tfs_layout_create(runtime, schema, &staged->keys, error));
    for (size_t i = 0; i < staged->groups.count; i++)
        TFS_TRY(tfs_rowsets_take(&staged->keys->rowsets,
                                 tfs_rowset_retain(staged->groups.items[i].rowset), error));
    return tfs_layout_seal(staged->keys, error);
}

static bool spans_any(const struct tfs_rowset *group, const struct tfs_slice *rows, size_t count)
{
    for (size_t i = 0; i < count && tfs_slice_compare(rows[i], group->max_key) <= 0; i++) {
        if (tfs_slice_compare(rows[i], tfs_wide_key_row(group->min_key)) >= 0)
            return true;
    }
    return false;
}

bool tfs_staged_has_any(const struct tfs_staged *staged, const struct tfs_slice *keys, size_t count)
{
    if (tfs_schema_is_wide(staged->keys->schema)) {
        size_t i = 0;
        while (i < staged->groups.count && !spans_any(staged->groups.items[i].rowset, keys, count))
            i++;
        return i < staged->groups.count;
    }
    struct tfs_probe probe = {.layout = staged->keys};
    struct tfs_location location;
    struct tfs_error error;
    bool found = false;
    for (size_t i = 0; i < count && !found; i++)
        found =
            tfs_probe_find(&probe, keys[i], &location, &error) != 0 || tfs_location_live(&location);
    tfs_probe_close(&probe);
    return found;
}
