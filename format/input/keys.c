#include "format/input/keys.h"

#include "base/hash.h"
#include "column/text.h"

#define MAX_NAME_BYTES ((size_t)4 * TFS_MAX_COLUMN_NAME_CHARACTERS)

struct tfs_numbered_key {
    UT_hash_handle hh;
    size_t number;
};

void tfs_keys_destroy(struct tfs_keys *keys)
{
    HASH_CLEAR(hh, keys->index);
    tfs_arena_destroy(&keys->arena);
}

static int add(struct tfs_keys *keys, struct tfs_slice key, struct tfs_error *error)
{
    if (key.size > MAX_NAME_BYTES)
        return tfs_fail(error, EFBIG, "the key %s is longer than the limit of %d characters",
                        tfs_text_excerpt(key).text, TFS_MAX_COLUMN_NAME_CHARACTERS);
    if (keys->count == TFS_MAX_KEYS)
        return tfs_fail(error, EFBIG, "the key %s is past the limit of %d columns",
                        tfs_text_excerpt(key).text, TFS_MAX_COLUMNS);
    struct tfs_numbered_key *added = TFS_ARENA_NEW(&keys->arena, struct tfs_numbered_key, 1);
    const char *name = tfs_arena_string(&keys->arena, key);
    if (added == NULL || name == NULL)
        return tfs_no_memory(error);
    added->number = keys->count;
    HASH_ADD_KEYPTR(hh, keys->index, name, key.size, added);
    if (!TFS_HASH_ADDED(added->hh))
        return tfs_no_memory(error);
    keys->names[keys->count++] = (struct tfs_slice){name, key.size};
    return 0;
}

int tfs_keys_number(struct tfs_keys *keys, struct tfs_slice key, size_t *number,
                    struct tfs_error *error)
{
    /* Most objects have their keys in one order. */
    if (*number < keys->count && tfs_slice_equal(keys->names[*number], key))
        return 0;
    struct tfs_numbered_key *found = NULL;
    HASH_FIND(hh, keys->index, key.data, key.size, found);
    *number = found != NULL ? found->number : keys->count;
    return found != NULL ? 0 : add(keys, key, error);
}
