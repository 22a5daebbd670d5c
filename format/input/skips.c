#include "format/input/skips.h"

int tfs_skips_take(struct tfs_skips *skips, uint64_t line, struct tfs_error *error)
{
    if (skips == NULL || (error->code != EINVAL && error->code != EFBIG))
        return tfs_error_code(error);
    skips->count++;
    /* A block's bad shapes are found before its bad values, so lines come a little out of order. */
    size_t at = skips->listed;
    while (at > 0 && skips->items[at - 1].line > line)
        at--;
    if (at == TFS_MAX_LISTED_SKIPS)
        return 0;
    struct tfs_slice cause = {error->message, (size_t)(tfs_error_hints(error) - error->message)};
    const char *message = tfs_arena_string(&skips->arena, cause);
    if (message == NULL)
        return tfs_no_memory(error);
    skips->listed = TFS_MIN(skips->listed + 1, (size_t)TFS_MAX_LISTED_SKIPS);
    memmove(skips->items + at + 1, skips->items + at,
            (skips->listed - at - 1) * sizeof *skips->items);
    skips->items[at] = (struct tfs_skip){line, message};
    return 0;
}
