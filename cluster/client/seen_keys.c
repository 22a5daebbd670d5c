#include "cluster/client/seen_keys.h"

#include "base/hash.h"
#include "cluster/client/prepare.h"
#include "column/gather.h"
#include "column/key.h"
#include "column/text/guess.h"

#include <inttypes.h>

struct tfs_seen_key {
    uint64_t line;
    UT_hash_handle hh;
};

void tfs_seen_keys_forget(struct tfs_seen_keys *keys)
{
    HASH_CLEAR(hh, keys->index);
    keys->has_others = true;
}

void tfs_seen_keys_destroy(struct tfs_seen_keys *keys)
{
    HASH_CLEAR(hh, keys->index);
    tfs_arena_destroy(&keys->arena);
}

static int remember(struct tfs_seen_keys *keys, struct tfs_slice key, uint64_t line,
                    struct tfs_error *error)
{
    struct tfs_seen_key *seen = TFS_ARENA_NEW(&keys->arena, struct tfs_seen_key, 1);
    if (seen == NULL || !tfs_arena_keep(&keys->arena, &key))
        return tfs_no_memory(error);
    *seen = (struct tfs_seen_key){.line = line};
    HASH_ADD_KEYPTR(hh, keys->index, key.data, key.size, seen);
    return TFS_HASH_ADDED(seen->hh) ? 0 : tfs_no_memory(error);
}

/* Bare digits, or what only text can hold. Two such values that differ do so in any type. */
static bool is_plain(struct tfs_slice value, struct tfs_spelling spelling)
{
    size_t digits = 0;
    while (digits < value.size && value.data[digits] >= '0' && value.data[digits] <= '9')
        digits++;
    struct tfs_guess guess = {0};
    tfs_guess_add(&guess, value, spelling);
    return digits == value.size || guess.seen == TFS_SEEN_TEXT;
}

static bool has_plain_key(const struct tfs_schema *schema, const struct tfs_batch *piece,
                          size_t row, struct tfs_spelling spelling)
{
    for (size_t i = 0; i < schema->key_count; i++) {
        if (!is_plain(piece->vectors[schema->key[i]].bytes[row], spelling))
            return false;
    }
    return true;
}

static int check_row(struct tfs_seen_keys *keys, const struct tfs_schema *schema,
                     const struct tfs_batch *piece, size_t row, bool plain, struct tfs_error *error)
{
    struct tfs_slice key = piece->keys[row];
    enum tfs_operation operation = piece->operations[row];
    uint64_t line = piece->lines[row];
    struct tfs_seen_key *seen = NULL;
    HASH_FIND(hh, keys->index, key.data, key.size, seen);
    /* Otherwise it may be another spelling of any key. */
    bool distinct = !keys->has_others && (plain || keys->index == NULL);
    if (operation == TFS_INSERT && seen != NULL)
        return tfs_fail(error, EEXIST,
                        "line %" PRIu64 ": duplicate key %s: line %" PRIu64 " has it too", line,
                        tfs_key_text(schema, key).text, seen->line);
    if (operation == TFS_UPDATE && seen == NULL && distinct)
        return tfs_fail(error, ENOKEY,
                        "line %" PRIu64 ": key %s does not exist (upsert.csv would add it)", line,
                        tfs_key_text(schema, key).text);
    if (operation == TFS_DELETE && !distinct)
        tfs_seen_keys_forget(keys);
    else if (operation == TFS_DELETE && seen != NULL)
        HASH_DEL(keys->index, seen);
    if (operation == TFS_DELETE || operation == TFS_UPDATE || seen != NULL)
        return 0;
    keys->has_others |= !plain;
    return remember(keys, key, line, error);
}

static int drop_empty_keys(const struct tfs_schema *schema, struct tfs_batch *piece,
                           struct tfs_error *error)
{
    uint32_t *kept = TFS_ARENA_NEW(&piece->arena, uint32_t, piece->rows);
    size_t count = 0;
    if (kept == NULL)
        return tfs_no_memory(error);
    for (size_t row = 0; row < piece->rows; row++) {
        bool whole = true;
        for (size_t i = 0; i < schema->key_count; i++)
            whole &= piece->vectors[schema->key[i]].states[row] == TFS_SET;
        kept[count] = (uint32_t)row;
        count += whole;
    }
    memset(piece->keys, 0, piece->rows * sizeof *piece->keys);
    tfs_batch_keep(piece, kept, count);
    return 0;
}

int tfs_seen_keys_check(struct tfs_seen_keys *keys, const struct tfs_schema *schema,
                        struct tfs_batch *piece, const struct tfs_key_terms *terms,
                        struct tfs_error *error)
{
    /* Text cannot be incremented, and the column may yet be a number. */
    bool increments = false;
    for (size_t row = 0; row < piece->rows; row++) {
        increments |= piece->operations[row] == TFS_INCREMENT;
        if (piece->operations[row] == TFS_INCREMENT)
            piece->operations[row] = TFS_UPSERT;
    }
    if (terms->skip_bad && piece->rows > 0)
        TFS_TRY(drop_empty_keys(schema, piece, error));
    int code = tfs_piece_prepare(schema, (struct tfs_batch_id){0}, piece, error);
    if (terms->skip_bad && code != ENOMEM && (code != 0 || increments)) {
        tfs_seen_keys_forget(keys);
        return 0;
    }
    for (size_t row = 0; code == 0 && !terms->ignore && row < piece->rows; row++) {
        uint64_t line = piece->lines[row];
        if (terms->skip_bad && (line == terms->stray_lines[0] || line == terms->stray_lines[1]))
            tfs_seen_keys_forget(keys);
        else
            code = check_row(keys, schema, piece, row,
                             has_plain_key(schema, piece, row, terms->spelling), error);
    }
    return code;
}
