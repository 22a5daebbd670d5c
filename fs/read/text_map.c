#include "fs/read/text_map.h"

#include <assert.h>
#include <stdlib.h>

int tfs_text_map_add(struct tfs_text_map *map, uint64_t tablet_id, struct tfs_key_range range,
                     uint64_t bytes, struct tfs_error *error)
{
    if (bytes == 0)
        return 0;
    if (!tfs_arena_keep(&map->keys, &range.lower) || !tfs_arena_keep(&map->keys, &range.upper))
        return tfs_no_memory(error);
    struct tfs_text_segment segment = {tablet_id, range, map->bytes, bytes, NULL};
    TFS_TRY(TFS_PUSH(&map->segments, segment, error));
    map->bytes += bytes;
    return 0;
}

int tfs_text_map_copy(struct tfs_text_map *map, const struct tfs_text_map *next,
                      struct tfs_error *error)
{
    for (size_t i = 0; i < next->segments.count; i++) {
        const struct tfs_text_segment *segment = &next->segments.items[i];
        TFS_TRY(tfs_text_map_add(map, segment->tablet_id, segment->range, segment->bytes, error));
    }
    return 0;
}

int tfs_text_map_move(struct tfs_text_map *map, struct tfs_text_map *next, struct tfs_error *error)
{
    size_t first = map->segments.count;
    TFS_TRY(tfs_text_map_copy(map, next, error));
    for (size_t i = 0; i < next->segments.count; i++) {
        map->segments.items[first + i].text = next->segments.items[i].text;
        next->segments.items[i].text = NULL;
    }
    map->budget = map->budget != NULL ? map->budget : next->budget;
    return 0;
}

void tfs_text_map_destroy(struct tfs_text_map *map)
{
    for (size_t i = 0; i < map->segments.count; i++) {
        if (map->segments.items[i].text != NULL)
            tfs_budget_release(map->budget, map->segments.items[i].bytes);
        free(map->segments.items[i].text);
    }
    free(map->segments.items);
    tfs_arena_destroy(&map->keys);
    *map = (struct tfs_text_map){0};
}

size_t tfs_text_map_find(const struct tfs_text_map *map, uint64_t offset)
{
    assert(offset < map->bytes);
    size_t low = 0;
    size_t high = map->segments.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (map->segments.items[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}
