/* Growing arrays of any type. */
#pragma once

#include "base/error.h"
#include "base/util.h"

/* All zero is an empty list. Its owner frees `items`. */
#define TFS_LIST(type)   \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* `items`, or its replacement, with room for at least `wanted`. If memory runs out it returns
 * `items` and leaves `capacity` as it was. */
void *tfs_list_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `extra` more items. Evaluates to 0 or ENOMEM. */
#define TFS_RESERVE(list, extra, error)                                                       \
    ((list)->items = tfs_list_grow((list)->items, &(list)->capacity, (list)->count + (extra), \
                                   sizeof(__typeof__(*(list)->items))),                       \
     (list)->items != NULL && (list)->capacity >= (list)->count + (extra) ? 0                 \
                                                                          : tfs_no_memory(error))

/* Appends one item. Evaluates to 0 or ENOMEM. */
#define TFS_PUSH(list, item, error) \
    (TFS_RESERVE(list, 1, error) != 0 ? ENOMEM : ((list)->items[(list)->count++] = (item), 0))
