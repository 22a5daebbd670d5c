#include "format/input/skips.h"

#include <stdlib.h>

int tfs_skips_take(struct tfs_skips *skips, uint64_t line, struct tfs_error *error)
{
    if (skips == NULL || (error->code != EINVAL && error->code != EFBIG))
        return tfs_error_code(error);
    skips->count++;
    if (skips->listed == TFS_MAX_LISTED_SKIPS)
        return 0;
    struct tfs_slice cause = {error->message, (size_t)(tfs_error_hints(error) - error->message)};
    const char *message = tfs_arena_string(&skips->arena, cause);
    if (message == NULL)
        return tfs_no_memory(error);
    skips->items[skips->listed++] = (struct tfs_skip){line, message};
    return 0;
}

static int compare_lines(const void *left, const void *right)
{
    const struct tfs_skip *a = left, *b = right;
    return TFS_ORDER(a->line, b->line);
}

void tfs_skips_sort(struct tfs_skips *skips)
{
    qsort(skips->items, skips->listed, sizeof *skips->items, compare_lines);
}
