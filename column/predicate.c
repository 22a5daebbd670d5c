#include "column/predicate.h"

#include <inttypes.h>

static bool is_among(const struct tfs_predicate *predicate, enum tfs_storage storage,
                     union tfs_value value)
{
    for (size_t low = 0, high = predicate->value_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = tfs_value_compare(storage, value, predicate->values[middle]);
        if (order == 0)
            return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

static bool contains(struct tfs_slice bytes, struct tfs_slice part)
{
    return part.size == 0 || (bytes.size >= part.size &&
                              memmem(bytes.data, bytes.size, part.data, part.size) != NULL);
}

/* The results of comparing a value with the predicate's that make it match. */
enum {
    BELOW = 1,
    SAME = 2,
    ABOVE = 4
};

static const uint8_t accepted[TFS_AT_LEAST + 1] = {
    [TFS_EQUAL] = SAME,           [TFS_UNEQUAL] = BELOW | ABOVE, [TFS_LESS] = BELOW,
    [TFS_AT_MOST] = BELOW | SAME, [TFS_GREATER] = ABOVE,         [TFS_AT_LEAST] = SAME | ABOVE,
};

static inline bool accepts(unsigned results, int order)
{
    return (results >> (TFS_ORDER(order, 0) + 1)) & 1;
}

bool tfs_predicate_matches(const struct tfs_predicate *predicate, struct tfs_datum datum)
{
    enum tfs_storage storage = tfs_type_storage(predicate->type);
    if (datum.state != TFS_SET)
        return predicate->comparison == TFS_IS_NULL;
    switch (predicate->comparison) {
    case TFS_IS_NULL:
        return false;
    case TFS_NOT_NULL:
        return true;
    case TFS_IN:
        return is_among(predicate, storage, datum.value);
    case TFS_PREFIX:
        return tfs_slice_begins(datum.value.bytes, predicate->values[0].bytes);
    case TFS_CONTAINS:
        return contains(datum.value.bytes, predicate->values[0].bytes);
    default:
        return accepts(accepted[predicate->comparison],
                       tfs_value_compare(storage, datum.value, predicate->values[0]));
    }
}

/* The loops have no branch on the outcome, which the processor could not predict. */
#define NARROW(condition)                \
    for (size_t i = 0; i < count; i++) { \
        uint32_t row = rows[i];          \
        rows[kept] = row;                \
        kept += (condition);             \
    }

size_t tfs_predicate_narrow(const struct tfs_predicate *predicate, const struct tfs_vector *vector,
                            uint32_t *rows, size_t count)
{
    enum tfs_storage storage = tfs_type_storage(predicate->type);
    const uint8_t *states = vector->states;
    unsigned results = predicate->comparison <= TFS_AT_LEAST ? accepted[predicate->comparison] : 0;
    size_t kept = 0;
    if (predicate->value_count == 0) {
        bool if_set = predicate->comparison == TFS_NOT_NULL;
        NARROW((states[row] == TFS_SET) == if_set)
    } else if (results != 0 && storage == TFS_STORE_INTEGER) {
        const int64_t *values = vector->integers;
        int64_t other = predicate->values[0].integer;
        NARROW((states[row] == TFS_SET) & (results >> (TFS_ORDER(values[row], other) + 1)))
    } else if (results != 0 && storage == TFS_STORE_REAL &&
               !__builtin_isnan(predicate->values[0].real)) {
        const double *values = vector->reals;
        double other = predicate->values[0].real;
        /* A NaN is neither below the other nor at most it, so it counts as above. */
        NARROW((states[row] == TFS_SET) &
               (results >> (2 - (values[row] < other) - (values[row] <= other))))
    } else {
        NARROW(tfs_predicate_matches(predicate, tfs_vector_get(vector, row)))
    }
    return kept;
}

size_t tfs_filter_select(struct tfs_filter filter, const struct tfs_batch *batch, uint32_t *rows)
{
    size_t count = batch->rows;
    for (size_t row = 0; row < count; row++)
        rows[row] = (uint32_t)row;
    for (size_t i = 0; i < filter.count; i++) {
        const struct tfs_vector *vector = tfs_batch_vector(batch, filter.items[i].column_id);
        if (vector != NULL)
            count = tfs_predicate_narrow(&filter.items[i], vector, rows, count);
        else if (filter.items[i].comparison != TFS_IS_NULL)
            return 0;
    }
    return count;
}

bool tfs_filter_matches(struct tfs_filter filter, const struct tfs_batch *batch, size_t row)
{
    for (size_t i = 0; i < filter.count; i++) {
        const struct tfs_vector *vector = tfs_batch_vector(batch, filter.items[i].column_id);
        struct tfs_datum datum =
            vector != NULL ? tfs_vector_get(vector, row) : (struct tfs_datum){.state = TFS_NULL};
        if (!tfs_predicate_matches(&filter.items[i], datum))
            return false;
    }
    return true;
}

int tfs_filter_check(struct tfs_filter filter, const struct tfs_schema *schema,
                     struct tfs_error *error)
{
    for (size_t i = 0; i < filter.count; i++) {
        const struct tfs_predicate *predicate = &filter.items[i];
        const struct tfs_column *column = tfs_schema_column(schema, predicate->column_id);
        if (column == NULL || !tfs_type_equal(column->type, predicate->type)) {
            return tfs_fail(error, EINVAL,
                            "a condition is on column %" PRIu32 " as a %s, which the table lacks",
                            predicate->column_id, tfs_type_name(predicate->type).text);
        }
    }
    return 0;
}
