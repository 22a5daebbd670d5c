#include "base/list.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 8
};

void *tfs_list_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (items != NULL && wanted <= *capacity)
        return items;
    size_t larger = TFS_MAX(*capacity * 2, wanted);
    larger = TFS_MAX(larger, (size_t)FIRST_CAPACITY);
    void *grown = reallocarray(items, larger, item_size);
    if (grown == NULL)
        return items;
    *capacity = larger;
    return grown;
}
