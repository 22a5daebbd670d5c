#include "cluster/client/cells.h"

#include "column/family.h"
#include "column/family_choice.h"
#include "column/wide.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_SHOWN_BYTES = 60
};

struct line {
    const struct tfs_schema *schema;
    const struct tfs_write_options *options;
    int64_t now_ms;
    struct tfs_slice family_ids;     /* of the options */
    const struct tfs_family *family; /* of the line before */
    struct tfs_batch *piece;
    size_t row;
};

static bool has(const struct line *line, size_t position)
{
    return line->piece->vectors[position].states[line->row] == TFS_SET;
}

static struct tfs_slice bytes_at(const struct line *line, size_t position)
{
    return line->piece->vectors[position].bytes[line->row];
}

static void set(const struct line *line, size_t position, union tfs_value value)
{
    tfs_vector_put(&line->piece->vectors[position], line->row, (struct tfs_datum){value, TFS_SET});
}

static int shown(struct tfs_slice text)
{
    return (int)TFS_MIN(text.size, (size_t)MAX_SHOWN_BYTES);
}

static int check_column(struct line *line, bool needs_qualifier, struct tfs_error *error)
{
    struct tfs_slice column = bytes_at(line, TFS_WIDE_COLUMN);
    struct tfs_slice name = tfs_column_family(column);
    if (needs_qualifier && name.size == column.size)
        return tfs_fail(error, EINVAL, "the column must be family:qualifier, and is \"%.*s\"",
                        shown(column), column.size > 0 ? column.data : "");
    if (line->family != NULL && tfs_slice_equal(name, tfs_slice_of(line->family->name)))
        return 0;
    line->family = tfs_schema_family(line->schema, name);
    if (line->family == NULL)
        return tfs_fail(error, EINVAL,
                        "the table has no family \"%.*s\" (ALTER TABLE ADD FAMILY would add it)",
                        shown(name), name.data);
    if (!tfs_family_set_has(line->options->families, line->family->id))
        return tfs_fail(error, EACCES, "family %s may not be written by this user or path",
                        line->family->name);
    return 0;
}

static int prepare_delete(struct line *line, struct tfs_error *error)
{
    bool of_row = !has(line, TFS_WIDE_COLUMN) || bytes_at(line, TFS_WIDE_COLUMN).size == 0;
    if (of_row)
        set(line, TFS_WIDE_COLUMN, (union tfs_value){.wide = 0});
    else
        TFS_TRY(check_column(line, false, error));
    set(line, TFS_WIDE_VALUE,
        (union tfs_value){.bytes = of_row ? line->family_ids : (struct tfs_slice){0}});
    if (has(line, TFS_WIDE_TIMESTAMP) && has(line, TFS_WIDE_UNTIL))
        return tfs_fail(error, EINVAL, "a delete takes a timestamp or an until, and not both");
    if (has(line, TFS_WIDE_TIMESTAMP))
        return 0;
    set(line, TFS_WIDE_TIMESTAMP, (union tfs_value){.integer = INT64_MAX});
    if (!has(line, TFS_WIDE_UNTIL))
        set(line, TFS_WIDE_UNTIL, (union tfs_value){.integer = INT64_MAX});
    return 0;
}

static int check_amount(const struct line *line, struct tfs_error *error)
{
    struct tfs_slice text = bytes_at(line, TFS_WIDE_VALUE);
    int64_t amount = 0;
    if (has(line, TFS_WIDE_TIMESTAMP))
        return tfs_fail(error, EINVAL, "an increment takes no timestamp");
    if (!tfs_counter_parse(text, &amount))
        return tfs_fail(error, EINVAL, "\"%.*s\" is not a whole number of 64 bits", shown(text),
                        text.size > 0 ? text.data : "");
    return 0;
}

static int prepare_line(struct line *line, struct tfs_error *error)
{
    uint8_t *operation = &line->piece->operations[line->row];
    if (!has(line, TFS_WIDE_ROW))
        return tfs_fail(error, EINVAL, "the row is missing");
    if (*operation == TFS_DELETE)
        return prepare_delete(line, error);
    if (!has(line, TFS_WIDE_COLUMN))
        return tfs_fail(error, EINVAL, "the column is missing");
    TFS_TRY(check_column(line, true, error));
    if (!has(line, TFS_WIDE_VALUE))
        return tfs_fail(error, EINVAL, "the value is missing (an empty one is written \"\")");
    if (has(line, TFS_WIDE_UNTIL))
        return tfs_fail(error, EINVAL, "only a delete takes an until");
    bool conditional = line->options->filter.count > 0 && !line->options->replace;
    if (*operation == TFS_INCREMENT)
        TFS_TRY(check_amount(line, error));
    else
        *operation = conditional && !has(line, TFS_WIDE_TIMESTAMP) ? TFS_UPDATE : TFS_UPSERT;
    if (*operation != TFS_UPSERT) {
        set(line, TFS_WIDE_TIMESTAMP, (union tfs_value){.integer = INT64_MAX});
        set(line, TFS_WIDE_UNTIL, (union tfs_value){.integer = line->now_ms});
    } else if (!has(line, TFS_WIDE_TIMESTAMP)) {
        set(line, TFS_WIDE_TIMESTAMP, (union tfs_value){.integer = line->now_ms});
    }
    return 0;
}

int tfs_piece_prepare_cells(const struct tfs_schema *schema,
                            const struct tfs_write_options *options, uint64_t now_us,
                            struct tfs_batch *piece, struct tfs_error *error)
{
    struct line line = {
        schema,
        options,
        (int64_t)now_us / TFS_MILLISECOND_US,
        {(const char *)options->families.ids, options->families.count * sizeof(uint32_t)},
        .piece = piece};
    if (!tfs_arena_keep(&piece->arena, &line.family_ids))
        return tfs_no_memory(error);
    for (; line.row < piece->rows; line.row++) {
        if (prepare_line(&line, error) != 0)
            return tfs_context(error, "line %" PRIu64, piece->lines[line.row]);
        if (!has(&line, TFS_WIDE_UNTIL))
            piece->vectors[TFS_WIDE_UNTIL].states[line.row] = TFS_NULL;
    }
    tfs_vector_fill(&piece->vectors[TFS_WIDE_STAMP], 0, piece->rows, (struct tfs_datum){0});
    for (size_t i = 0; i < TFS_WIDE_COLUMNS; i++)
        piece->vectors[i].has_gaps = i == TFS_WIDE_UNTIL;
    return 0;
}

void tfs_piece_stamp(const struct tfs_schema *schema, uint64_t *others, struct tfs_batch *piece)
{
    int64_t *stamps = piece->vectors[TFS_WIDE_STAMP].integers;
    for (size_t row = 0; row < piece->rows; row++) {
        bool plain = piece->operations[row] == TFS_UPSERT;
        *others += !plain;
        stamps[row] = tfs_stamp(schema->version, 2 * *others + plain);
    }
}

int tfs_group_by_family(const struct tfs_schema *schema, const struct tfs_sorted_group *group,
                        int (*stage)(void *context, const struct tfs_schema *schema,
                                     const struct tfs_sorted_group *part, struct tfs_error *error),
                        void *context, struct tfs_error *error)
{
    /* The deletes of rows come last, as if in a family of their own. */
    size_t ends[TFS_MAX_FAMILIES + 2] = {0};
    uint16_t *places = malloc(group->rows * sizeof *places);
    struct tfs_row_ref *refs = malloc(group->rows * sizeof *refs);
    int code = places == NULL || refs == NULL ? tfs_no_memory(error) : 0;
    for (size_t i = 0; code == 0 && i < group->rows; i++) {
        const struct tfs_vector *columns =
            &group->batches[group->refs[i].batch]->vectors[TFS_WIDE_COLUMN];
        const struct tfs_family *family =
            tfs_schema_family(schema, tfs_column_family(columns->bytes[group->refs[i].row]));
        places[i] =
            (uint16_t)(family != NULL ? (size_t)(family - schema->families) : schema->family_count);
        ends[places[i] + 1]++;
    }
    for (size_t i = 0; i < schema->family_count; i++)
        ends[i + 1] += ends[i];
    for (size_t i = 0; code == 0 && i < group->rows; i++)
        refs[ends[places[i]]++] = group->refs[i];
    for (size_t i = 0, start = 0; code == 0 && i <= schema->family_count; start = ends[i++]) {
        struct tfs_sorted_group part = *group;
        part.refs = refs + start;
        part.rows = ends[i] - start;
        part.number = group->number * (TFS_MAX_FAMILIES + 1) + i;
        if (part.rows == 0)
            continue;
        const struct tfs_schema *own = NULL;
        const char *name = i < schema->family_count ? schema->families[i].name : "";
        code = tfs_schema_for_family(schema, tfs_slice_of(name), &own, error);
        if (code == 0)
            code = stage(context, own, &part, error);
        tfs_schema_release(own);
    }
    free(places);
    free(refs);
    return code;
}
