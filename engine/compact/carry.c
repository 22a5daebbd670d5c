#include "engine/compact/carry.h"

#include "column/family.h"
#include "column/wide.h"
#include "engine/delta/deltamem.h"

/* A key's share of a B+tree whose nodes are half full. */
enum {
    SLOT_BYTES = 48
};

/* A family that has been dropped is not counted, and so never carried. */
static void measure(struct tfs_memstore *frozen, const struct tfs_schema *schema, size_t *bytes)
{
    struct tfs_memcursor cursor = {.store = frozen};
    for (const struct tfs_memrow *row; (row = tfs_memcursor_next(&cursor)) != NULL;) {
        const struct tfs_family *family = tfs_schema_family(schema, tfs_wide_key_family(row->key));
        if (family == NULL)
            continue;
        size_t *sum = &bytes[family - schema->families];
        *sum += SLOT_BYTES + row->key.size;
        for (const struct tfs_revision *at = tfs_revision_at_freeze(row->newest); at != NULL;
             at = at->older)
            *sum += sizeof *at + at->cells.size;
    }
}

/* False if there is none. */
static bool pick_smallest(const size_t *bytes, size_t max_bytes, struct tfs_family_choice *choice)
{
    size_t count = choice->schema->family_count;
    for (bool any = false;; any = true) {
        size_t least = count;
        for (size_t i = 0; i < count; i++) {
            if (bytes[i] > 0 && !choice->wanted[i] && (least == count || bytes[i] < bytes[least]))
                least = i;
        }
        if (least == count || bytes[least] > max_bytes)
            return any;
        choice->wanted[least] = true;
        max_bytes -= bytes[least];
    }
}

struct encoder {
    struct tfs_buffer *out;
    struct tfs_slice key; /* empty after a row's first change */
};

static int encode_change(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    struct encoder *encoder = context;
    tfs_buffer_put_slice(encoder->out, encoder->key);
    tfs_buffer_put_varint(encoder->out, change->version);
    tfs_buffer_put_varint(encoder->out, change->kind);
    tfs_buffer_put_slice(encoder->out, change->cells);
    encoder->key = (struct tfs_slice){0};
    return tfs_buffer_check(encoder->out, error);
}

int tfs_carry_choose(struct tfs_memstore *frozen, const struct tfs_schema *schema, size_t max_bytes,
                     struct tfs_carry *carry, struct tfs_error *error)
{
    if (max_bytes == 0 || !tfs_schema_is_wide(schema))
        return 0;
    size_t bytes[TFS_MAX_FAMILIES] = {0};
    measure(frozen, schema, bytes);
    carry->families.schema = schema;
    if (!pick_smallest(bytes, max_bytes, &carry->families))
        return 0;
    struct tfs_memcursor cursor = {.store = frozen};
    for (const struct tfs_memrow *row; (row = tfs_memcursor_next(&cursor)) != NULL;) {
        struct encoder encoder = {&carry->rows, row->key};
        if (tfs_family_chosen(&carry->families, row->key))
            TFS_TRY(tfs_revisions_replay(tfs_revision_at_freeze(row->newest), NULL, 0,
                                         encode_change, &encoder, error));
    }
    return 0;
}

struct destination {
    struct tfs_memstore *store;
    struct tfs_slice key;
};

static int put_change(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    const struct destination *to = context;
    return tfs_memstore_put(to->store, to->key, change->version, change->kind, change->cells,
                            error);
}

static int copy_rows(struct tfs_memstore *from, const struct tfs_family_choice *families,
                     struct tfs_memstore *store, struct tfs_error *error)
{
    struct tfs_memcursor cursor = {.store = from};
    for (const struct tfs_memrow *row; (row = tfs_memcursor_next(&cursor)) != NULL;) {
        struct destination to = {store, row->key};
        if (tfs_family_chosen(families, row->key))
            TFS_TRY(tfs_revisions_replay(row->newest, NULL, 0, put_change, &to, error));
    }
    return 0;
}

/* The store is a new one, since a reader of an older layout would find the rows twice. A key that
 * both stores have was deleted in the frozen one before it came to the active one. */
int tfs_carry_publish(const struct tfs_carry *carry, struct tfs_layout *layout,
                      struct tfs_error *error)
{
    if (carry->rows.size == 0)
        return 0;
    struct tfs_memstore *active = layout->rows[TFS_ACTIVE];
    struct tfs_memstore *joined = NULL;
    TFS_TRY(tfs_memstore_create(layout->runtime, &joined, error));
    layout->rows[TFS_ACTIVE] = joined;
    int code = copy_rows(layout->rows[TFS_FROZEN], &carry->families, joined, error);
    if (code == 0)
        code = copy_rows(active, &(struct tfs_family_choice){0}, joined, error);
    tfs_memstore_release(active);
    return code;
}

static bool cells_are_sound(struct tfs_slice cells)
{
    struct tfs_cursor cursor = tfs_cursor_of(cells);
    struct tfs_cell cell;
    while (tfs_cells_next(&cursor, &cell))
        continue;
    return !cursor.failed;
}

int tfs_carry_load(struct tfs_slice rows, struct tfs_memstore *store, struct tfs_error *error)
{
    struct tfs_slice key = {0};
    bool live = false;
    for (struct tfs_cursor cursor = tfs_cursor_of(rows); cursor.left > 0;) {
        struct tfs_slice next = tfs_cursor_slice(&cursor);
        uint64_t version = tfs_cursor_varint(&cursor);
        uint64_t kind = tfs_cursor_varint(&cursor);
        struct tfs_slice cells = tfs_cursor_slice(&cursor);
        if (next.size > 0) {
            cursor.failed |= tfs_slice_compare(next, key) <= 0;
            key = next;
            live = false;
        }
        bool follows = live ? kind == TFS_CHANGE_UPDATE || kind == TFS_CHANGE_DELETE
                            : kind == TFS_CHANGE_INSERT;
        cursor.failed |= key.size == 0 || !follows || !cells_are_sound(cells);
        TFS_TRY(tfs_cursor_check(&cursor, "the manifest", error));
        live = kind != TFS_CHANGE_DELETE;
        if (store != NULL)
            TFS_TRY(
                tfs_memstore_put(store, key, version, (enum tfs_change_kind)kind, cells, error));
    }
    return 0;
}
