#include "engine/wide/deletes.h"

#include "column/wide.h"
#include "engine/wide/feeds.h"

#include <stdlib.h>

int tfs_deletes_begin(struct tfs_deletes *deletes, struct tfs_slice end, struct tfs_slice families,
                      struct tfs_error *error)
{
    if (tfs_slice_equal(end, tfs_buffer_slice(&deletes->end)))
        return 0;
    deletes->untils.count = deletes->points.count = 0;
    TFS_TRY(tfs_buffer_assign(&deletes->families, families, error));
    return tfs_buffer_assign(&deletes->end, end, error);
}

void tfs_deletes_destroy(struct tfs_deletes *deletes)
{
    tfs_buffer_destroy(&deletes->end);
    tfs_buffer_destroy(&deletes->families);
    free(deletes->untils.items);
    free(deletes->points.items);
}

int tfs_deletes_add(struct tfs_deletes *deletes, bool until, struct tfs_delete_mark mark,
                    struct tfs_error *error)
{
    tfs_delete_marks *marks = until ? &deletes->untils : &deletes->points;
    /* It takes the place of the earlier ones that delete no more than it does. */
    while (marks->count > 0 && marks->items[marks->count - 1].timestamp <= mark.timestamp)
        marks->count--;
    return TFS_PUSH(marks, mark, error);
}

/* The last at or above the timestamp, or NULL. */
static const struct tfs_delete_mark *last_reaching(const tfs_delete_marks *marks, int64_t timestamp)
{
    size_t low = 0;
    for (size_t high = marks->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (marks->items[middle].timestamp >= timestamp)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &marks->items[low - 1] : NULL;
}

static bool lists_family(struct tfs_slice ids, uint32_t family_id)
{
    for (struct tfs_cursor cursor = tfs_cursor_of(ids); cursor.left > 0 && !cursor.failed;) {
        if (tfs_cursor_u32(&cursor) == family_id)
            return true;
    }
    return ids.size == 0;
}

bool tfs_deletes_cover(const struct tfs_deletes *deletes, uint32_t family_id, struct tfs_slice key,
                       int64_t order)
{
    if (deletes->end.size == 0 || tfs_slice_compare(key, tfs_buffer_slice(&deletes->end)) >= 0 ||
        !lists_family(tfs_buffer_slice(&deletes->families), family_id))
        return false;
    int64_t timestamp = tfs_wide_key_timestamp(key);
    const struct tfs_delete_mark *until = last_reaching(&deletes->untils, timestamp);
    const struct tfs_delete_mark *point = last_reaching(&deletes->points, timestamp);
    return (until != NULL && until->order > order) ||
           (point != NULL && point->timestamp == timestamp && point->order > order);
}
