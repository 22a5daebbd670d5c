/* Rows, held as one vector for each column. A batch is for one thread at a time. */
#pragma once

#include "column/schema.h"

/* These numbers are stored. */
enum tfs_operation {
    TFS_INSERT = 1,
    TFS_UPSERT,
    TFS_UPDATE,
    TFS_INCREMENT,
    TFS_DELETE
};

/* "insert", "upsert" and so on. */
const char *tfs_operation_name(enum tfs_operation operation);

/* A value that is not set is all zero. Bytes values lie in an arena or a buffer, so
 * TFS_SLACK_BYTES after each one that is not empty can be read. */
struct tfs_vector {
    uint32_t column_id;
    struct tfs_type type;
    bool has_gaps;   /* false promises that every state is TFS_SET */
    uint8_t *states; /* an enum tfs_state for each row; valid whatever `has_gaps` says */
    union {
        int64_t *integers;
        double *reals;
        tfs_int128 *wides;
        struct tfs_slice *bytes;
        void *values;
    };
};

/* The optional parts of a batch. */
enum {
    TFS_WITH_OPERATIONS = 1 << 0,
    TFS_WITH_LINES = 1 << 1,
    TFS_WITH_KEYS = 1 << 2,
};

struct tfs_batch {
    size_t rows;
    size_t capacity;
    size_t vector_count;
    struct tfs_vector *vectors;
    uint8_t *operations;    /* an enum tfs_operation for each row, or NULL */
    uint64_t *lines;        /* the input line at which each row began, or NULL */
    struct tfs_slice *keys; /* each row's encoded key, or NULL */
    struct tfs_arena arena; /* for the bytes of values and keys */
    size_t fixed_bytes;     /* the memory outside the arena */
};

/* An empty batch with a vector for each of `columns`, of which only `id` and `type` are read. The
 * states start as TFS_SET, and the values are uninitialised. `parts` is a set of TFS_WITH_ flags.
 */
int tfs_batch_create(const struct tfs_column *columns, size_t column_count, size_t capacity,
                     unsigned parts, struct tfs_batch **out, struct tfs_error *error);
/* The same, with the vectors of `model`. */
int tfs_batch_create_like(const struct tfs_batch *model, size_t capacity, unsigned parts,
                          struct tfs_batch **out, struct tfs_error *error);
void tfs_batch_destroy(struct tfs_batch *batch);

/* Makes it as it was when created. */
void tfs_batch_reset(struct tfs_batch *batch);

/* The memory that it holds. */
static inline size_t tfs_batch_bytes(const struct tfs_batch *batch)
{
    return batch->fixed_bytes + batch->arena.bytes;
}

/* NULL if the batch lacks that column. */
struct tfs_vector *tfs_batch_vector(const struct tfs_batch *batch, uint32_t column_id);

static inline struct tfs_datum tfs_vector_get(const struct tfs_vector *vector, size_t row)
{
    struct tfs_datum datum = {.value.wide = 0, .state = vector->states[row]};
    if (tfs_storage_bytes(tfs_type_storage(vector->type)) == 8)
        memcpy(&datum.value, (const char *)vector->values + row * 8, 8);
    else
        memcpy(&datum.value, (const char *)vector->values + row * 16, 16);
    return datum;
}

/* The bytes of a bytes value are not copied. */
static inline void tfs_vector_put(struct tfs_vector *vector, size_t row, struct tfs_datum datum)
{
    vector->states[row] = (uint8_t)datum.state;
    vector->has_gaps |= datum.state != TFS_SET;
    if (tfs_storage_bytes(tfs_type_storage(vector->type)) == 8)
        memcpy((char *)vector->values + row * 8, &datum.value, 8);
    else
        memcpy((char *)vector->values + row * 16, &datum.value, 16);
}

/* Puts `datum` in `count` rows from `start`. */
void tfs_vector_fill(struct tfs_vector *vector, size_t start, size_t count, struct tfs_datum datum);
