/* Each type has a tight loop for its clean spelling. Any other field goes to one plain function. */
#include "format/csv/fields.h"

#include "column/text.h"
#include "column/text/clean.h"
#include "column/text/real.h"
#include "format/csv/quotes.h"
#include "format/input/cell.h"

enum {
    COPY_BYTES = 32 /* text is copied in steps of this size, past its end */
};

/* One field of each row, on its way to a vector. */
struct job {
    struct tfs_csv_block block;
    size_t field;
    const struct tfs_column *column;
    struct tfs_vector *vector;
    const uint8_t *operations; /* of the block's rows; NULL unless deletes are skipped */
    unsigned scale;
    bool flavour;   /* a float, not a double; a timestamptz, not a timestamp */
    uint64_t limit; /* of a number's magnitude, or the bytes of text that surely fit */
    char *copy;     /* where the next text goes */
};

/* A quote left open in a field that nobody reads could still swallow the lines after it. */
static int check_unread(const struct tfs_csv_dialect *dialect, struct tfs_slice field,
                        bool must_be_empty, struct tfs_error *error)
{
    TFS_TRY(tfs_csv_unquote(dialect, &field, NULL, error));
    if (must_be_empty && tfs_text_trim(field).size > 0)
        return tfs_fail(error, EINVAL, "%s is in a field that has no name",
                        tfs_text_excerpt(field).text);
    return 0;
}

int tfs_csv_read_ignored(struct tfs_csv_block *block, size_t field, bool must_be_empty,
                         struct tfs_error *error)
{
    for (size_t row = 0; row < block->count; row++) {
        int code =
            check_unread(block->dialect, tfs_csv_field(block, row, field), must_be_empty, error);
        if (code != 0) {
            block->count = row;
            return code;
        }
    }
    return 0;
}

int tfs_csv_read_operations(struct tfs_csv_block *block, size_t field, struct tfs_error *error)
{
    uint8_t *operations = block->batch->operations + block->batch->rows;
    for (size_t row = 0; row < block->count; row++) {
        struct tfs_slice text = tfs_csv_field(block, row, field);
        if (tfs_csv_unquote(block->dialect, &text, NULL, error) != 0 ||
            tfs_cell_read_operation(text, &operations[row], error) != 0) {
            block->count = row;
            return tfs_error_code(error);
        }
    }
    return 0;
}

static int read_text_plainly(struct job *job, struct tfs_slice field, struct tfs_datum *datum,
                             struct tfs_error *error)
{
    TFS_TRY(tfs_csv_unquote(job->block.dialect, &field, job->copy, error));
    if (field.size > job->limit)
        TFS_TRY(tfs_cell_read(job->block.dialect, job->column, field, NULL, datum, error));
    if (field.data != job->copy)
        memcpy(job->copy, field.data, field.size);
    *datum = (struct tfs_datum){.value.bytes = {job->copy, field.size}, .state = TFS_SET};
    job->copy += field.size;
    return 0;
}

/* `datum` starts as NULL. */
__attribute__((noinline)) static int read_plainly(struct job *job, struct tfs_slice field,
                                                  struct tfs_datum *datum, struct tfs_error *error)
{
    const struct tfs_csv_dialect *dialect = job->block.dialect;
    struct tfs_type type = job->vector->type;
    struct tfs_arena *arena = &job->block.batch->arena;
    if (dialect->spaced && job->field > 0 && field.size > 0 && field.data[0] == ' ')
        field = (struct tfs_slice){field.data + 1, field.size - 1};
    if (tfs_csv_is_null(dialect, field))
        return 0;
    if (type.kind == TFS_TEXT)
        return read_text_plainly(job, field, datum, error);
    char *copy = NULL;
    if (type.kind == TFS_BINARY && tfs_csv_needs_copy(dialect, field)) {
        copy = tfs_arena_bytes(arena, field.size);
        if (copy == NULL)
            return tfs_no_memory(error);
    }
    TFS_TRY(tfs_csv_unquote(dialect, &field, copy, error));
    return tfs_cell_read(dialect, job->column, field, arena, datum, error);
}

static inline bool clean_boolean(struct job *job, struct tfs_slice field, void *out)
{
    (void)job;
    return tfs_clean_boolean(field, out);
}

static inline bool clean_integer(struct job *job, struct tfs_slice field, void *out)
{
    return tfs_clean_number(field, 0, job->limit, out);
}

static inline bool clean_decimal(struct job *job, struct tfs_slice field, void *out)
{
    return tfs_clean_number(field, job->scale, job->limit, out);
}

static inline bool clean_wide(struct job *job, struct tfs_slice field, void *out)
{
    int64_t narrow = 0;
    bool clean = tfs_clean_number(field, job->scale, job->limit, &narrow);
    *(tfs_int128 *)out = narrow;
    return clean;
}

static inline bool clean_real(struct job *job, struct tfs_slice field, void *out)
{
    return field.size <= job->limit &&
           tfs_real_scan(field.data, field.size, job->flavour, out) == 0;
}

static inline bool clean_date(struct job *job, struct tfs_slice field, void *out)
{
    (void)job;
    return tfs_clean_date(field, out);
}

static inline bool clean_timestamp(struct job *job, struct tfs_slice field, void *out)
{
    return tfs_clean_timestamp(field, job->flavour, out);
}

static inline bool clean_text(struct job *job, struct tfs_slice field, void *out)
{
    if (field.size - 1 >= job->limit || field.data[0] == '"' || field.data[0] == ' ')
        return false;
    for (size_t at = 0; at < field.size; at += COPY_BYTES)
        memcpy(job->copy + at, field.data + at, COPY_BYTES);
    *(struct tfs_slice *)out = (struct tfs_slice){job->copy, field.size};
    job->copy += field.size;
    return true;
}

static inline bool clean_tsv_text(struct job *job, struct tfs_slice field, void *out)
{
    return memchr(field.data, '\\', field.size) == NULL && clean_text(job, field, out);
}

static inline bool never_clean(struct job *job, struct tfs_slice field, void *out)
{
    (void)job;
    (void)field;
    (void)out;
    return false;
}

/* Inlined, so that each type gets a loop of its own. It works on a copy of the job that no call
 * sees, which the compiler can keep in registers. */
static inline __attribute__((always_inline)) int
read_each(struct job *shared, size_t value_bytes,
          bool (*clean)(struct job *job, struct tfs_slice field, void *out),
          struct tfs_error *error)
{
    struct job job = *shared;
    size_t first = job.block.batch->rows;
    char *out = (char *)job.vector->values + first * value_bytes;
    for (size_t row = 0; row < job.block.count; row++, out += value_bytes) {
        struct tfs_slice field = tfs_csv_field(&job.block, row, job.field);
        bool skipped = job.operations != NULL && job.operations[row] == TFS_DELETE;
        if (__builtin_expect(!skipped && clean(&job, field, out), true))
            continue;
        /* Some programs quote every field. A clean number or time holds no quote of its own. */
        if (!skipped && clean != clean_text && clean != clean_tsv_text &&
            clean(&job, tfs_csv_within_quotes(field), out))
            continue;

        struct tfs_datum datum = {.value.wide = 0, .state = skipped ? TFS_ABSENT : TFS_NULL};
        shared->copy = job.copy;
        int code = skipped ? check_unread(job.block.dialect, field, false, error)
                           : read_plainly(shared, field, &datum, error);
        job.copy = shared->copy;
        if (code != 0) {
            shared->block.count = row;
            return code;
        }
        tfs_vector_put(job.vector, first + row, datum);
    }
    return 0;
}

static int read_all_plainly(struct job *job, struct tfs_error *error)
{
    return read_each(job, tfs_storage_bytes(tfs_type_storage(job->vector->type)), never_clean,
                     error);
}

static int read_texts(struct job *job, struct tfs_error *error)
{
    size_t bytes = COPY_BYTES;
    for (size_t row = 0; row < job->block.count; row++)
        bytes += tfs_csv_field(&job->block, row, job->field).size;
    job->copy = tfs_arena_bytes(&job->block.batch->arena, bytes);
    if (job->copy == NULL) {
        job->block.count = 0;
        return tfs_no_memory(error);
    }
    if (job->vector->type.max_characters != 0)
        job->limit = TFS_MIN(job->limit, job->vector->type.max_characters);
    if (job->block.dialect->null_text.size > 0)
        return read_all_plainly(job, error);
    /* In binary too, only a backslash stands for something else. */
    if (job->block.dialect->syntax == TFS_SYNTAX_TSV || job->vector->type.kind == TFS_BINARY)
        return read_each(job, sizeof(struct tfs_slice), clean_tsv_text, error);
    return read_each(job, sizeof(struct tfs_slice), clean_text, error);
}

static int read_numbers(struct job *job, struct tfs_error *error)
{
    struct tfs_type type = job->vector->type;
    tfs_uint128 limit = tfs_number_limit(type);
    job->limit = (uint64_t)TFS_MIN(limit, INT64_MAX);
    job->scale = type.scale;
    if (tfs_type_storage(type) == TFS_STORE_WIDE)
        return read_each(job, sizeof(tfs_int128), clean_wide, error);
    if (type.scale == 0)
        return read_each(job, sizeof(int64_t), clean_integer, error);
    return read_each(job, sizeof(int64_t), clean_decimal, error);
}

static int read_column(struct job *job, struct tfs_error *error)
{
    uint8_t kind = job->vector->type.kind;
    job->flavour = kind == TFS_FLOAT || kind == TFS_TIMESTAMPTZ;
    if (kind != TFS_TEXT && tfs_cell_misleads(job->block.dialect, job->vector->type))
        return read_all_plainly(job, error);
    switch (kind) {
    case TFS_BOOLEAN:
        return read_each(job, sizeof(int64_t), clean_boolean, error);
    case TFS_FLOAT:
    case TFS_DOUBLE:
        return read_each(job, sizeof(double), clean_real, error);
    case TFS_DATE:
        return read_each(job, sizeof(int64_t), clean_date, error);
    case TFS_TIMESTAMP:
    case TFS_TIMESTAMPTZ:
        return read_each(job, sizeof(int64_t), clean_timestamp, error);
    case TFS_TEXT:
    case TFS_BINARY:
        return read_texts(job, error);
    default:
        return read_numbers(job, error);
    }
}

int tfs_csv_read_values(struct tfs_csv_block *block, size_t field, const struct tfs_column *column,
                        struct tfs_vector *vector, bool skip_deletes, struct tfs_error *error)
{
    struct job job = {
        .block = *block,
        .field = field,
        .column = column,
        .vector = vector,
        .operations = skip_deletes ? block->batch->operations + block->batch->rows : NULL,
        .limit = TFS_MAX_VALUE_BYTES,
    };
    int code = read_column(&job, error);
    block->count = job.block.count;
    return code;
}
