#include "cluster/client/division.h"

#include "meta/spans.h"

#include <assert.h>

int tfs_divide(const struct tfs_table *table, const struct tfs_batch *const *batches,
               const struct tfs_row_ref *refs, size_t rows, struct tfs_division *division,
               struct tfs_error *error)
{
    size_t *starts = TFS_ARENA_NEW(&division->arena, size_t, table->tablet_count + 2);
    uint32_t *tablets = TFS_ARENA_NEW(&division->arena, uint32_t, rows);
    struct tfs_row_ref *ordered = TFS_ARENA_NEW(&division->arena, struct tfs_row_ref, rows);
    if (starts == NULL || tablets == NULL || ordered == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < rows; i++) {
        struct tfs_row_ref ref = refs != NULL ? refs[i] : (struct tfs_row_ref){0, (uint32_t)i};
        size_t tablet = tfs_table_tablet_of(table, batches[ref.batch]->keys[ref.row]);
        assert(tablet < table->tablet_count);
        tablets[i] = (uint32_t)tablet;
        starts[tablet + 2]++;
    }
    for (size_t i = 2; i < table->tablet_count + 2; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < rows; i++)
        ordered[starts[tablets[i] + 1]++] =
            refs != NULL ? refs[i] : (struct tfs_row_ref){0, (uint32_t)i};
    division->refs = ordered;
    division->starts = starts;
    return 0;
}
