#include "column/batch.h"

#include <stdlib.h>

enum {
    ALIGNMENT = 16
};

const char *tfs_operation_name(enum tfs_operation operation)
{
    static const char *const names[] = {
        [TFS_INSERT] = "insert",       [TFS_UPSERT] = "upsert", [TFS_UPDATE] = "update",
        [TFS_INCREMENT] = "increment", [TFS_DELETE] = "delete",
    };
    return names[operation];
}

/* Hands out the parts of one allocation. With no memory yet, it only adds up their sizes. */
struct layout {
    char *memory;
    size_t used_bytes;
};

static void *carve(struct layout *layout, size_t bytes)
{
    char *part = layout->memory == NULL ? NULL : layout->memory + layout->used_bytes;
    layout->used_bytes += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return part;
}

static void place_arrays(struct tfs_batch *batch, unsigned parts, struct layout *layout)
{
    size_t rows = batch->capacity;
    for (size_t i = 0; i < batch->vector_count; i++) {
        struct tfs_vector *vector = &batch->vectors[i];
        vector->values = carve(layout, rows * tfs_storage_bytes(tfs_type_storage(vector->type)));
        vector->states = carve(layout, rows);
    }
    if (parts & TFS_WITH_OPERATIONS)
        batch->operations = carve(layout, rows);
    if (parts & TFS_WITH_LINES)
        batch->lines = carve(layout, rows * sizeof *batch->lines);
    if (parts & TFS_WITH_KEYS)
        batch->keys = carve(layout, rows * sizeof *batch->keys);
    carve(layout, TFS_SLACK_BYTES);
}

/* The vectors follow the batch in its allocation, and have no arrays yet. */
static struct tfs_batch *allocate_shell(size_t vector_count, size_t capacity)
{
    size_t bytes = sizeof(struct tfs_batch) + vector_count * sizeof(struct tfs_vector);
    struct tfs_batch *batch = capacity > UINT32_MAX ? NULL : calloc(1, bytes);
    if (batch == NULL)
        return NULL;
    batch->capacity = capacity;
    batch->vector_count = vector_count;
    batch->vectors = (struct tfs_vector *)(batch + 1);
    batch->fixed_bytes = bytes;
    return batch;
}

/* Grows a shell to hold its arrays, or frees it. */
static int add_arrays(struct tfs_batch *shell, unsigned parts, struct tfs_batch **out,
                      struct tfs_error *error)
{
    struct layout layout = {0};
    carve(&layout, shell->fixed_bytes);
    size_t shell_bytes = layout.used_bytes;
    place_arrays(shell, parts, &layout);
    struct tfs_batch *batch = realloc(shell, layout.used_bytes);
    if (batch == NULL) {
        free(shell);
        return tfs_no_memory(error);
    }
    batch->vectors = (struct tfs_vector *)(batch + 1);
    batch->fixed_bytes = layout.used_bytes;
    place_arrays(batch, parts, &(struct layout){(char *)batch, shell_bytes});
    tfs_batch_reset(batch);
    *out = batch;
    return 0;
}

int tfs_batch_create(const struct tfs_column *columns, size_t column_count, size_t capacity,
                     unsigned parts, struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_batch *shell = allocate_shell(column_count, capacity);
    if (shell == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < column_count; i++) {
        shell->vectors[i].column_id = columns[i].id;
        shell->vectors[i].type = columns[i].type;
    }
    return add_arrays(shell, parts, out, error);
}

int tfs_batch_create_like(const struct tfs_batch *model, size_t capacity, unsigned parts,
                          struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_batch *shell = allocate_shell(model->vector_count, capacity);
    if (shell == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < model->vector_count; i++) {
        shell->vectors[i].column_id = model->vectors[i].column_id;
        shell->vectors[i].type = model->vectors[i].type;
    }
    return add_arrays(shell, parts, out, error);
}

void tfs_batch_destroy(struct tfs_batch *batch)
{
    if (batch == NULL)
        return;
    tfs_arena_destroy(&batch->arena);
    free(batch);
}

void tfs_batch_reset(struct tfs_batch *batch)
{
    batch->rows = 0;
    for (size_t i = 0; i < batch->vector_count; i++) {
        batch->vectors[i].has_gaps = false;
        memset(batch->vectors[i].states, TFS_SET, batch->capacity);
    }
    tfs_arena_reset(&batch->arena);
}

struct tfs_vector *tfs_batch_vector(const struct tfs_batch *batch, uint32_t column_id)
{
    /* Most batches hold a table's columns in order, which saves a search of 2,000 for each. */
    size_t usual = (size_t)column_id - 1;
    if (usual < batch->vector_count && batch->vectors[usual].column_id == column_id)
        return &batch->vectors[usual];
    for (size_t i = 0; i < batch->vector_count; i++)
        if (batch->vectors[i].column_id == column_id)
            return &batch->vectors[i];
    return NULL;
}

void tfs_vector_fill(struct tfs_vector *vector, size_t start, size_t count, struct tfs_datum datum)
{
    memset(vector->states + start, (int)datum.state, count);
    vector->has_gaps |= datum.state != TFS_SET && count > 0;
    char *values = vector->values;
    if (tfs_storage_bytes(tfs_type_storage(vector->type)) == 8)
        for (size_t row = start; row < start + count; row++)
            memcpy(values + row * 8, &datum.value, 8);
    else
        for (size_t row = start; row < start + count; row++)
            memcpy(values + row * 16, &datum.value, 16);
}
