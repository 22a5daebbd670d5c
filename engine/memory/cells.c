#include "engine/memory/cells.h"

#include "column/convert.h"

#include <inttypes.h>

enum {
    TAG_BITS = 3,
    NULL_TAG = 4,
    TYPING_TAG = 5
};

const char *tfs_change_name(enum tfs_change_kind kind)
{
    return kind == TFS_CHANGE_INSERT ? "insert" : kind == TFS_CHANGE_UPDATE ? "update" : "delete";
}

/* Inlined where a scan applies cells, which is most of what changed rows cost it. */
static inline __attribute__((always_inline)) bool next_cell(struct tfs_cursor *cursor,
                                                            struct tfs_cell *cell)
{
    if (cursor->left == 0)
        return false;
    const char *start = cursor->next;
    uint64_t head = tfs_cursor_varint(cursor);
    cell->typing = 0;
    if (head % (1 << TAG_BITS) == TYPING_TAG) {
        cell->typing = head >> TAG_BITS;
        head = tfs_cursor_varint(cursor);
    }
    unsigned tag = head % (1 << TAG_BITS);
    cell->column_id = (uint32_t)(head >> TAG_BITS);
    cell->storage = (enum tfs_storage)tag;
    cell->datum =
        (struct tfs_datum){.value.wide = 0, .state = tag == NULL_TAG ? TFS_NULL : TFS_SET};
    if (tag == TFS_STORE_INTEGER)
        cell->datum.value.integer = tfs_cursor_signed(cursor);
    else if (tag == TFS_STORE_BYTES)
        cell->datum.value.bytes = tfs_cursor_slice(cursor);
    else if (tag < NULL_TAG)
        tfs_cursor_copy(cursor, &cell->datum.value, tfs_storage_bytes(cell->storage));
    cursor->failed |= tag > NULL_TAG;
    cell->packed = (struct tfs_slice){start, (size_t)(cursor->next - start)};
    return !cursor->failed;
}

bool tfs_cells_next(struct tfs_cursor *cursor, struct tfs_cell *cell)
{
    return next_cell(cursor, cell);
}

struct tfs_datum tfs_cells_find(struct tfs_slice cells, const struct tfs_column *column)
{
    struct tfs_cursor cursor = tfs_cursor_of(cells);
    struct tfs_cell cell;
    while (tfs_cells_next(&cursor, &cell) && cell.column_id <= column->id) {
        if (cell.column_id != column->id)
            continue;
        if (column->typing_count > 0)
            tfs_column_convert(column, cell.typing, &cell.datum, NULL);
        return cell.datum;
    }
    return (struct tfs_datum){.state = TFS_ABSENT};
}

/* Passes a cell without decoding its value, and gives its column. */
static inline uint32_t skip_cell(struct tfs_cursor *cursor)
{
    uint64_t head = tfs_cursor_varint(cursor);
    if (head % (1 << TAG_BITS) == TYPING_TAG)
        head = tfs_cursor_varint(cursor);
    unsigned tag = head % (1 << TAG_BITS);
    if (tag == TFS_STORE_INTEGER)
        tfs_cursor_varint(cursor);
    else if (tag == TFS_STORE_BYTES)
        tfs_cursor_slice(cursor);
    else if (tag < NULL_TAG)
        tfs_cursor_bytes(cursor, tfs_storage_bytes((enum tfs_storage)tag));
    cursor->failed |= tag > NULL_TAG;
    return (uint32_t)(head >> TAG_BITS);
}

uint64_t tfs_cells_mask(struct tfs_slice cells)
{
    uint64_t mask = 0;
    for (struct tfs_cursor cursor = tfs_cursor_of(cells); cursor.left > 0 && !cursor.failed;)
        mask |= tfs_column_bit(skip_cell(&cursor));
    return mask;
}

void tfs_cells_drop_key(struct tfs_buffer *out, const struct tfs_schema *schema,
                        struct tfs_slice cells)
{
    struct tfs_cursor cursor = tfs_cursor_of(cells);
    const char *kept = cursor.next; /* from here on, cells are yet to be copied */
    while (cursor.left > 0 && !cursor.failed) {
        const char *start = cursor.next;
        const struct tfs_column *column = tfs_schema_column(schema, skip_cell(&cursor));
        if (column != NULL && !column->in_key && !cursor.failed)
            continue;
        tfs_buffer_put(out, kept, (size_t)(start - kept));
        kept = cursor.next;
    }
    tfs_buffer_put(out, kept, (size_t)(cursor.next - kept));
}

/* `value` is as in a vector. */
static inline void put_cell(struct tfs_buffer *out, const struct tfs_column *column,
                            struct tfs_type type, uint8_t state, const void *value)
{
    if (state == TFS_ABSENT)
        return;
    enum tfs_storage storage = tfs_type_storage(type);
    unsigned tag = state == TFS_NULL ? NULL_TAG : storage;
    struct tfs_slice bytes = {value, tag == NULL_TAG ? 0 : tfs_storage_bytes(storage)};
    if (tag == TFS_STORE_BYTES)
        bytes = *(const struct tfs_slice *)value;
    char *next = tfs_buffer_reserve(out, 3 * (size_t)TFS_MAX_VARINT_BYTES + bytes.size);
    if (next == NULL)
        return;
    size_t typing = column->typing_count > 0 ? tfs_column_typing(column, type) : 0;
    if (typing > 0 && tag != NULL_TAG)
        next = tfs_put_varint(next, (uint64_t)typing << TAG_BITS | TYPING_TAG);
    next = tfs_put_varint(next, (uint64_t)column->id << TAG_BITS | tag);
    if (tag == TFS_STORE_BYTES)
        next = tfs_put_varint(next, bytes.size);
    if (tag == TFS_STORE_INTEGER)
        next = tfs_put_varint(next, tfs_zigzag(*(const int64_t *)value));
    else if (bytes.size > 0)
        next = mempcpy(next, bytes.data, bytes.size);
    out->size = (size_t)(next - out->data);
}

void tfs_cells_put(struct tfs_buffer *out, const struct tfs_column *column, struct tfs_type type,
                   struct tfs_datum datum)
{
    put_cell(out, column, type, (uint8_t)datum.state, &datum.value);
}

void tfs_cells_pack(struct tfs_buffer *out, const struct tfs_schema *schema,
                    const struct tfs_batch *batch, size_t row)
{
    /* Columns ascend by id, but for `_row`, which has the lowest and comes last. */
    size_t count = batch->vector_count;
    size_t next = batch->vectors[count - 1].column_id == TFS_ROW_COLUMN_ID ? count - 1 : 0;
    for (size_t left = count; left > 0; left--, next = next + 1 < count ? next + 1 : 0) {
        const struct tfs_vector *vector = &batch->vectors[next];
        const struct tfs_column *column = tfs_schema_column(schema, vector->column_id);
        size_t value_bytes = tfs_storage_bytes(tfs_type_storage(vector->type));
        if (column != NULL)
            put_cell(out, column, vector->type, vector->states[row],
                     (const char *)vector->values + row * value_bytes);
    }
}

/* Walks two lists of cells side by side. */
struct walk {
    struct tfs_cursor cursor;
    struct tfs_cell cell;
    bool valid;
};

static void walk_on(struct walk *walk)
{
    walk->valid = tfs_cells_next(&walk->cursor, &walk->cell);
}

static struct walk walk_of(struct tfs_slice cells)
{
    struct walk walk = {.cursor = tfs_cursor_of(cells)};
    walk_on(&walk);
    return walk;
}

static void copy_cell(struct tfs_buffer *out, const struct walk *walk)
{
    tfs_buffer_put(out, walk->cell.packed.data, walk->cell.packed.size);
}

void tfs_cells_overlay(struct tfs_buffer *out, struct tfs_slice older, struct tfs_slice newer)
{
    if (older.size == 0) {
        tfs_buffer_put(out, newer.data, newer.size);
        return;
    }
    struct walk under = walk_of(older);
    for (struct walk over = walk_of(newer); over.valid; walk_on(&over)) {
        for (; under.valid && under.cell.column_id <= over.cell.column_id; walk_on(&under)) {
            if (under.cell.column_id < over.cell.column_id)
                copy_cell(out, &under);
        }
        copy_cell(out, &over);
    }
    for (; under.valid; walk_on(&under))
        copy_cell(out, &under);
}

void tfs_cells_subtract(struct tfs_buffer *out, struct tfs_slice cells, struct tfs_slice other)
{
    struct walk theirs = walk_of(other);
    for (struct walk ours = walk_of(cells); ours.valid; walk_on(&ours)) {
        while (theirs.valid && theirs.cell.column_id < ours.cell.column_id)
            walk_on(&theirs);
        if (!theirs.valid || !tfs_slice_equal(ours.cell.packed, theirs.cell.packed))
            copy_cell(out, &ours);
    }
}

int tfs_projection_make(const struct tfs_schema *schema, const uint32_t *column_ids, size_t count,
                        struct tfs_arena *arena, struct tfs_projection *out,
                        struct tfs_error *error)
{
    struct tfs_column *columns = TFS_ARENA_NEW(arena, struct tfs_column, count);
    uint32_t *slots = TFS_ARENA_NEW(arena, uint32_t, schema->next_column_id);
    if (columns == NULL || slots == NULL)
        return tfs_no_memory(error);
    memset(slots, 0xff, schema->next_column_id * sizeof *slots);
    *out = (struct tfs_projection){columns, count, 0, schema->next_column_id, slots};
    for (size_t i = 0; i < count; i++) {
        uint32_t id = column_ids == NULL ? schema->columns[i].id : column_ids[i];
        const struct tfs_column *column = tfs_schema_column(schema, id);
        if (column == NULL)
            return tfs_fail(error, EINVAL, "no column has the id %" PRIu32, id);
        columns[i] = *column;
        columns[i].compression = tfs_schema_compression(schema, column);
        slots[id] = (uint32_t)i;
        out->mask |= tfs_column_bit(id);
    }
    return 0;
}

/* As tfs_vector_put, and copies bytes. It goes word by word, because a wider read of a datum that
 * has just been written stalls the processor. */
static inline bool store_cell(struct tfs_vector *vector, enum tfs_storage storage, size_t row,
                              const struct tfs_datum *datum, struct tfs_arena *arena)
{
    vector->states[row] = (uint8_t)datum->state;
    vector->has_gaps |= datum->state != TFS_SET;
    if (storage == TFS_STORE_INTEGER) {
        vector->integers[row] = datum->value.integer;
    } else if (storage == TFS_STORE_REAL) {
        vector->reals[row] = datum->value.real;
    } else if (storage == TFS_STORE_WIDE || datum->state != TFS_SET) {
        memcpy((char *)vector->values + row * sizeof(tfs_int128), &datum->value,
               sizeof(tfs_int128));
    } else {
        size_t size = datum->value.bytes.size;
        char *copy = tfs_arena_bytes(arena, size);
        if (copy == NULL)
            return false;
        if (size > 0)
            memcpy(copy, datum->value.bytes.data, size);
        vector->bytes[row] = (struct tfs_slice){copy, size};
    }
    return true;
}

int tfs_cells_apply(struct tfs_slice cells, const struct tfs_projection *projection,
                    struct tfs_batch *batch, size_t row, struct tfs_buffer *replaced,
                    struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(cells);
    struct tfs_cell cell;
    while (next_cell(&cursor, &cell)) {
        if (cell.column_id >= projection->id_limit ||
            projection->slot_by_id[cell.column_id] == UINT32_MAX)
            continue;
        uint32_t slot = projection->slot_by_id[cell.column_id];
        const struct tfs_column *column = &projection->columns[slot];
        struct tfs_vector *vector = &batch->vectors[slot];
        enum tfs_storage storage = tfs_type_storage(vector->type);
        bool retyped = cell.typing < column->typing_count;
        enum tfs_storage stored =
            retyped ? tfs_type_storage(column->typings[cell.typing].type) : storage;
        if (cell.datum.state == TFS_SET &&
            (cell.storage != stored || (!retyped && cell.typing > 0)))
            return tfs_fail(error, EIO, "a stored change has a value of the wrong type");
        if (retyped && !tfs_column_convert(column, cell.typing, &cell.datum, &batch->arena))
            return tfs_no_memory(error);
        if (replaced != NULL) {
            struct tfs_datum before = tfs_vector_get(vector, row);
            if (tfs_datum_identical(storage, before, cell.datum))
                continue;
            tfs_cells_put(replaced, column, vector->type, before);
        }
        if (!store_cell(vector, storage, row, &cell.datum, &batch->arena))
            return tfs_no_memory(error);
    }
    return tfs_cursor_check(&cursor, "a stored change", error);
}

int tfs_cells_append_row(struct tfs_slice cells, const struct tfs_projection *projection,
                         struct tfs_batch *batch, struct tfs_error *error)
{
    size_t row = batch->rows++;
    for (size_t i = 0; i < projection->count; i++)
        batch->vectors[i].states[row] = TFS_ABSENT;
    TFS_TRY(tfs_cells_apply(cells, projection, batch, row, NULL, error));
    for (size_t i = 0; i < projection->count; i++) {
        if (batch->vectors[i].states[row] == TFS_ABSENT)
            tfs_vector_put(&batch->vectors[i], row, projection->columns[i].backfill);
    }
    return 0;
}
