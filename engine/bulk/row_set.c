#include "engine/bulk/row_set.h"

#include <stdlib.h>

enum array_kind {
    VALUES,
    STATES,
    OPERATIONS,
    LINES,
    KEYS
};

struct arranging {
    const struct tfs_row_set *set;
    uint32_t *sources; /* for each row, where it lies now, counting through the batches */
    char *copy;        /* of one array of every batch */
};

static void list_in_place(struct tfs_row_set *set)
{
    struct tfs_row_ref *next = set->refs;
    for (size_t i = 0; i < set->batches.count; i++)
        for (size_t row = 0; row < set->batches.items[i]->rows; row++)
            *next++ = (struct tfs_row_ref){(uint32_t)i, (uint32_t)row};
}

int tfs_row_set_list_all(struct tfs_row_set *set, struct tfs_error *error)
{
    set->refs = reallocarray(NULL, set->rows, sizeof *set->refs);
    if (set->refs == NULL)
        return tfs_no_memory(error);
    list_in_place(set);
    return 0;
}

static char *array_of(const struct tfs_batch *batch, enum array_kind kind, size_t vector)
{
    void *const arrays[] = {
        [VALUES] = batch->vectors[vector].values,
        [STATES] = batch->vectors[vector].states,
        [OPERATIONS] = batch->operations,
        [LINES] = batch->lines,
        [KEYS] = batch->keys,
    };
    return arrays[kind];
}

/* Inlined, so that each width gets a loop of plain loads and stores. */
static inline __attribute__((always_inline)) void
arrange_array(struct arranging arranging, enum array_kind kind, size_t vector, size_t width)
{
    struct tfs_batch *const *batches = arranging.set->batches.items;
    size_t count = arranging.set->batches.count;
    char *end = arranging.copy;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, array_of(batches[i], kind, vector), batches[i]->rows * width);
    const uint32_t *source = arranging.sources;
    for (size_t i = 0; i < count; i++) {
        char *array = array_of(batches[i], kind, vector);
        for (size_t row = 0, rows = batches[i]->rows; row < rows; row++)
            memcpy(array + row * width, arranging.copy + *source++ * width, width);
    }
}

static void arrange_vector(struct arranging arranging, size_t vector)
{
    struct tfs_batch *const *batches = arranging.set->batches.items;
    if (tfs_storage_bytes(tfs_type_storage(batches[0]->vectors[vector].type)) == 8)
        arrange_array(arranging, VALUES, vector, 8);
    else
        arrange_array(arranging, VALUES, vector, 16);
    bool has_gaps = false;
    for (size_t i = 0; i < arranging.set->batches.count; i++)
        has_gaps |= batches[i]->vectors[vector].has_gaps;
    if (!has_gaps)
        return;
    arrange_array(arranging, STATES, vector, 1);
    for (size_t i = 0; i < arranging.set->batches.count; i++)
        batches[i]->vectors[vector].has_gaps = true;
}

int tfs_row_set_arrange(struct tfs_row_set *set, struct tfs_error *error)
{
    size_t copy_bytes = set->rows * sizeof(union tfs_value);
    char *memory = malloc(copy_bytes + (set->rows + set->batches.count) * sizeof(uint32_t));
    if (memory == NULL)
        return tfs_no_memory(error);
    struct arranging arranging = {set, (uint32_t *)(memory + copy_bytes), memory};
    uint32_t *first_rows = arranging.sources + set->rows;
    for (size_t i = 0, rows = 0; i < set->batches.count; rows += set->batches.items[i++]->rows)
        first_rows[i] = (uint32_t)rows;
    for (size_t i = 0; i < set->rows; i++)
        arranging.sources[i] = first_rows[set->refs[i].batch] + set->refs[i].row;

    for (size_t vector = 0; vector < set->batches.items[0]->vector_count; vector++)
        arrange_vector(arranging, vector);
    arrange_array(arranging, OPERATIONS, 0, sizeof(uint8_t));
    arrange_array(arranging, LINES, 0, sizeof(uint64_t));
    arrange_array(arranging, KEYS, 0, sizeof(struct tfs_slice));
    free(memory);
    list_in_place(set);
    return 0;
}

void tfs_row_set_destroy(struct tfs_row_set *set)
{
    for (size_t i = 0; i < set->batches.count; i++)
        tfs_batch_destroy(set->batches.items[i]);
    free(set->batches.items);
    free(set->refs);
    *set = (struct tfs_row_set){0};
}
