#include "format/input/layout.h"

#include "column/names.h"
#include "column/wide.h"
#include "format/sql/sql.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    COMPARED_BYTES = 64 /* of each name, in the search for the nearest */
};

/* The fewest bytes to insert, remove or change, whatever their letter case. */
static size_t edit_distance(struct tfs_slice a, struct tfs_slice b)
{
    a.size = TFS_MIN(a.size, (size_t)COMPARED_BYTES);
    b.size = TFS_MIN(b.size, (size_t)COMPARED_BYTES);
    size_t costs[COMPARED_BYTES + 1];
    for (size_t j = 0; j <= b.size; j++)
        costs[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 0; j < b.size; j++) {
            size_t change = diagonal + (tolower((uint8_t)a.data[i]) != tolower((uint8_t)b.data[j]));
            size_t insert_or_remove = TFS_MIN(costs[j], costs[j + 1]) + 1;
            diagonal = costs[j + 1];
            costs[j + 1] = TFS_MIN(change, insert_or_remove);
        }
    }
    return costs[b.size];
}

static const char *nearest_name(const struct tfs_schema *schema, struct tfs_slice name)
{
    const char *nearest = "";
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < schema->visible_count; i++) {
        size_t distance = edit_distance(name, tfs_slice_of(schema->columns[i].name));
        if (distance < least) {
            least = distance;
            nearest = schema->columns[i].name;
        }
    }
    return nearest;
}

bool tfs_is_operation_name(struct tfs_slice name)
{
    return tfs_text_is_word(tfs_text_trim(name), TFS_CSV_OPERATION_NAME);
}

int32_t tfs_layout_target(const struct tfs_csv_layout *layout, struct tfs_slice name)
{
    if (layout->operation == 0 && tfs_is_operation_name(name))
        return TFS_CSV_OPERATION;
    /* No column may have this name, so inference gives it the one that a repeat would get. */
    if (tfs_text_is_word(tfs_text_trim(name), "_version"))
        name = tfs_slice_of("_version_2");
    const struct tfs_column *column = tfs_schema_find(layout->schema, name);
    int32_t target = column == NULL ? TFS_CSV_IGNORED : (int32_t)(column - layout->schema->columns);
    bool may_delete = layout->operation == 0 || layout->operation == TFS_DELETE;
    if (tfs_schema_is_wide(layout->schema) &&
        target > (may_delete ? TFS_WIDE_UNTIL : TFS_WIDE_VALUE))
        return TFS_CSV_IGNORED;
    return target;
}

bool tfs_layout_deletes_ignore_names(const struct tfs_csv_layout *layout)
{
    return !tfs_schema_is_wide(layout->schema);
}

bool tfs_layout_deletes_by(const struct tfs_csv_layout *layout, int32_t target)
{
    return layout->schema->columns[target].in_key ||
           (tfs_schema_is_wide(layout->schema) && target == TFS_WIDE_UNTIL);
}

static void advise_adding(struct tfs_slice name, struct tfs_error *error)
{
    enum {
        MAX_SHOWN_BYTES = 64
    };
    char plain[MAX_SHOWN_BYTES + 1] = {0};
    struct tfs_buffer quoted = {0};
    struct tfs_error invalid;
    if (name.size == 0 || name.size > MAX_SHOWN_BYTES || tfs_text_valid_bytes(name) < name.size ||
        tfs_name_check(memcpy(plain, name.data, name.size), &invalid) != 0)
        return;
    tfs_sql_print_name(&quoted, plain);
    if (!quoted.failed)
        tfs_error_hint(error, "ALTER TABLE ADD COLUMN %.*s text would admit it", (int)quoted.size,
                       quoted.data);
    tfs_buffer_destroy(&quoted);
}

int tfs_layout_refuse_name(const struct tfs_csv_layout *layout, struct tfs_slice name,
                           struct tfs_error *error)
{
    if (tfs_is_operation_name(name))
        return tfs_fail(error, EINVAL, "lines with %s belong in changes.csv or changes.jsonl",
                        TFS_CSV_OPERATION_NAME);
    tfs_error_set(error, EINVAL, "unknown column %s; the nearest is \"%s\"",
                  tfs_text_excerpt(name).text, nearest_name(layout->schema, tfs_text_trim(name)));
    if (!tfs_schema_is_wide(layout->schema))
        advise_adding(tfs_text_trim(name), error);
    return EINVAL;
}

int tfs_layout_locate(const struct tfs_csv_layout *layout, uint64_t line, int32_t target,
                      size_t field, struct tfs_error *error)
{
    if (target < 0 && target != TFS_CSV_OPERATION)
        return tfs_context(error, "line %" PRIu64 ", field %zu", line, field + 1);
    return tfs_context(error, "line %" PRIu64 ", column %s", line,
                       target == TFS_CSV_OPERATION ? TFS_CSV_OPERATION_NAME
                                                   : layout->schema->columns[target].name);
}
