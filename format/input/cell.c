#include "format/input/cell.h"

#include "column/convert.h"
#include "column/text/guess.h"
#include "format/sql/sql.h"

/* Whoever chose a narrower number than inference would meant it, and a word there is a mistake. */
static bool is_chosen_number(struct tfs_type type)
{
    if (type.kind == TFS_DECIMAL)
        return type.precision != TFS_MAX_NARROW_DIGITS && type.precision != TFS_MAX_DECIMAL_DIGITS;
    return tfs_type_is_number(type) && type.kind != TFS_BIGINT && type.kind != TFS_DOUBLE;
}

static void advise(const struct tfs_column *column, struct tfs_slice text,
                   struct tfs_spelling spelling, struct tfs_error *error)
{
    struct tfs_type wider = tfs_type_admitting(column->type, text, spelling);
    if (!tfs_type_equal(wider, column->type) && !tfs_type_widens(column->type, wider))
        wider = (struct tfs_type){.kind = TFS_TEXT};
    if (column->type.kind == TFS_BINARY || !tfs_column_widens(column, wider) ||
        (wider.kind == TFS_TEXT && is_chosen_number(column->type)))
        return;
    struct tfs_buffer name = {0};
    tfs_sql_print_name(&name, column->name);
    if (!name.failed)
        tfs_error_hint(error, "ALTER TABLE ALTER COLUMN %.*s TYPE %s would admit it",
                       (int)name.size, name.data, tfs_type_name(wider).text);
    tfs_buffer_destroy(&name);
}

int tfs_cell_read(const struct tfs_csv_dialect *dialect, const struct tfs_column *column,
                  struct tfs_slice text, struct tfs_arena *arena, struct tfs_datum *datum,
                  struct tfs_error *error)
{
    *datum = (struct tfs_datum){.value.wide = 0, .state = TFS_NULL};
    if (tfs_type_storage(column->type) != TFS_STORE_BYTES) {
        struct tfs_slice word = tfs_text_trim(text);
        if (word.size == 0 || tfs_text_is_marker(word) || tfs_slice_equal(word, dialect->null_text))
            return 0;
    }
    datum->state = TFS_SET;
    int code = tfs_value_read(column->type, text, dialect->spelling, arena, &datum->value, error);
    /* An ambiguous value has its own way out. */
    if (code == EINVAL && strstr(error->message, "with/") == NULL)
        advise(column, text, dialect->spelling, error);
    return code;
}

bool tfs_cell_misleads(const struct tfs_csv_dialect *dialect, struct tfs_type type)
{
    bool has_fraction = type.scale > 0 || tfs_type_storage(type) == TFS_STORE_REAL;
    return (dialect->null_text.size > 0 && !tfs_text_is_marker(dialect->null_text)) ||
           (has_fraction && dialect->spelling.mark == TFS_DECIMALS_COMMA);
}

int tfs_cell_read_operation(struct tfs_slice text, uint8_t *out, struct tfs_error *error)
{
    static const uint8_t allowed[] = {TFS_UPSERT, TFS_DELETE, TFS_INSERT, TFS_UPDATE};
    struct tfs_slice word = tfs_text_trim(text);
    for (size_t i = 0; i < TFS_COUNT(allowed); i++) {
        *out = allowed[i];
        if (tfs_text_is_word(word, tfs_operation_name(allowed[i])))
            return 0;
    }
    return tfs_fail(error, EINVAL, "%s is not insert, upsert, update or delete",
                    tfs_text_excerpt(text).text);
}
