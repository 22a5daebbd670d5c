#include "fs/write/loader_header.h"

#include "column/wide.h"
#include "format/wide/reader.h"
#include "fs/write/naming.h"

#include <inttypes.h>

static void set_delimiter(struct tfs_loader_header *header, char delimiter)
{
    const struct tfs_with *with = header->with;
    struct tfs_csv_dialect *dialect = &header->layout.dialect;
    dialect->delimiter = delimiter;
    /* Semicolons are how the countries with a decimal comma write CSV. */
    dialect->spelling.mark = with->decimal_comma   ? TFS_DECIMALS_COMMA
                             : with->decimal_point ? TFS_DECIMALS_POINT
                             : delimiter == ';'    ? TFS_DECIMALS_EITHER
                                                   : TFS_DECIMALS_UNSTATED;
}

void tfs_loader_header_init(struct tfs_loader_header *header, const struct tfs_schema *schema,
                            enum tfs_operation operation, enum tfs_syntax syntax,
                            const struct tfs_with *with)
{
    static const char delimiters[] = {
        [TFS_SYNTAX_CSV] = ',', [TFS_SYNTAX_TSV] = '\t', [TFS_SYNTAX_JSONL] = TFS_JSONL_DELIMITER};
    *header = (struct tfs_loader_header){
        .layout = {.dialect = {.syntax = syntax,
                               .spelling.dates = with->dates,
                               .null_text = tfs_slice_of(with->null_text)},
                   .schema = schema,
                   .operation = operation,
                   .never_header = with->no_header},
        .with = with,
        .delimiter_given = syntax != TFS_SYNTAX_CSV,
        .certain = with->header_yes,
    };
    set_delimiter(header, delimiters[syntax]);
}

void tfs_loader_header_destroy(struct tfs_loader_header *header)
{
    tfs_schema_release(header->layout.fields);
    header->layout.fields = NULL;
    tfs_arena_destroy(&header->arena);
}

void tfs_loader_header_end_batch(struct tfs_loader_header *header)
{
    if (header->layout.header.size == 0)
        header->layout.field_count = 0;
}

int tfs_loader_header_missing(const struct tfs_loader_header *header, uint64_t line,
                              struct tfs_error *error)
{
    if (header->layout.dialect.syntax == TFS_SYNTAX_JSONL || header->with->no_header)
        return tfs_fail(error, EINVAL,
                        "there is no row to replace the others; a header alone in rows.csv "
                        "empties the table");
    tfs_error_set(error, EINVAL,
                  "line %" PRIu64 ": replacing all rows needs a header that names the columns",
                  line);
    if (header->layout.schema != NULL && tfs_schema_is_wide(header->layout.schema)) {
        tfs_error_hint(error, "a wide table's is row,column,timestamp,value, or row and then names "
                              "as family:qualifier; to add cells, append with >>");
        return EINVAL;
    }
    tfs_error_hint(error, "to add rows, append with >>; with/header.no matches fields by position; "
                          "with/skip.N skips N lines above a header");
    return EINVAL;
}

/* How many fields name columns, or 0 if the record is no header. The lines of a delete may have any
 * other fields, so naming the key is enough there. */
static size_t count_names(const struct tfs_csv_layout *layout, const struct tfs_csv_record *record)
{
    const struct tfs_schema *schema = layout->schema;
    size_t count = record->field_count;
    if (tfs_wide_is_header(layout, record))
        return count;
    /* Spreadsheets pad their lines. */
    while (record->field_count > schema->visible_count && count > 0 &&
           record->fields[count - 1].size == 0)
        count--;
    size_t named = 0;
    size_t keys = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t target = tfs_layout_target(layout, record->fields[i]);
        named += target != TFS_CSV_IGNORED;
        keys += target >= 0 && schema->columns[target].in_key;
    }
    bool enough =
        2 * named >= count || (layout->operation == TFS_DELETE && keys == schema->key_count);
    return enough ? named : 0;
}

static size_t count_names_with(struct tfs_loader_header *header, char delimiter,
                               struct tfs_slice line)
{
    struct tfs_csv_dialect dialect = {.delimiter = delimiter};
    struct tfs_csv_piece_limits one = {SIZE_MAX, 1};
    struct tfs_csv_cutter cutter;
    struct tfs_csv_piece piece = {0};
    struct tfs_csv_record record;
    struct tfs_error ignored;
    tfs_csv_cutter_init(&cutter, dialect, 1);
    bool split = tfs_csv_cutter_take(&cutter, &line, one, &ignored) == 0 &&
                 tfs_csv_cutter_finish(&cutter, &ignored) == 0 &&
                 tfs_csv_cutter_cut(&cutter, &piece, &ignored) == 0 && piece.records == 1 &&
                 tfs_csv_split(dialect, &piece, &header->arena, &record, &ignored) == 0;
    size_t named = split ? count_names(&header->layout, &record) : 0;
    tfs_csv_cutter_destroy(&cutter);
    tfs_buffer_destroy(&piece.text);
    tfs_arena_reset(&header->arena);
    return named;
}

static char best_delimiter(struct tfs_loader_header *header, const struct tfs_csv_sniffer *sniffer,
                           struct tfs_slice line)
{
    char best = ',';
    size_t most = SIZE_MAX;
    for (size_t i = 1; i < TFS_COUNT(sniffer->counts) && !header->with->no_header; i++) {
        if (sniffer->counts[i] == 0)
            continue;
        if (most == SIZE_MAX)
            most = count_names_with(header, ',', line);
        size_t named = count_names_with(header, TFS_CSV_DELIMITERS[i], line);
        if (named > most) {
            most = named;
            best = TFS_CSV_DELIMITERS[i];
        }
    }
    return best;
}

void tfs_loader_header_choose_delimiter(struct tfs_loader_header *header, char stated,
                                        const struct tfs_csv_sniffer *sniffer,
                                        struct tfs_slice line)
{
    char delimiter = (char)(header->with->delimiter != '\0' ? header->with->delimiter : stated);
    header->delimiter_given = delimiter != '\0';
    if (delimiter == '\0' && header->layout.schema == NULL)
        delimiter = tfs_csv_likeliest_delimiter(sniffer);
    else if (delimiter == '\0')
        delimiter = best_delimiter(header, sniffer, line);
    set_delimiter(header, delimiter);
}

/* A put may leave out the timestamp, and a delete all but the row. */
static size_t place_cell_fields(enum tfs_operation operation, size_t field_count, int32_t *targets)
{
    size_t count = 0;
    if (operation == 0)
        targets[count++] = TFS_CSV_OPERATION;
    targets[count++] = TFS_WIDE_ROW;
    targets[count++] = TFS_WIDE_COLUMN;
    if (operation == TFS_DELETE || field_count != count + 1)
        targets[count++] = TFS_WIDE_TIMESTAMP;
    targets[count++] = operation == TFS_DELETE ? TFS_WIDE_UNTIL : TFS_WIDE_VALUE;
    return operation == TFS_DELETE && field_count > 0 ? TFS_MIN(count, field_count) : count;
}

/* In the order of the file's own header line, which ends in `_row` only for changes.csv. */
static int match_by_position(struct tfs_loader_header *header, const struct tfs_csv_record *record,
                             struct tfs_error *error)
{
    struct tfs_csv_layout *layout = &header->layout;
    const struct tfs_schema *schema = layout->schema;
    size_t field_count = record->field_count;
    bool ends_empty = field_count > 0 && record->fields[field_count - 1].size == 0;
    tfs_arena_reset(&header->arena); /* it has the record, which may be long */
    int32_t *targets = TFS_ARENA_NEW(&header->arena, int32_t, schema->column_count + 2);
    if (targets == NULL)
        return tfs_no_memory(error);
    layout->targets = targets;
    if (tfs_schema_is_wide(schema)) {
        layout->field_count = place_cell_fields(layout->operation, field_count, targets);
        return 0;
    }
    bool with_operation = layout->operation == 0;
    bool only_key = layout->operation == TFS_DELETE && field_count == schema->key_count &&
                    !tfs_schema_has_row_key(schema);
    bool with_row = (with_operation || header->with->rowid) &&
                    field_count == with_operation + schema->column_count;
    size_t columns = only_key   ? schema->key_count
                     : with_row ? schema->column_count
                                : schema->visible_count;
    size_t count = 0;
    if (with_operation)
        targets[count++] = TFS_CSV_OPERATION;
    for (size_t i = 0; i < columns; i++)
        targets[count++] = (int32_t)(only_key ? schema->key[i] : i);
    if (field_count == count + 1 && ends_empty)
        targets[count++] = TFS_CSV_EMPTY;
    layout->field_count = count;
    return 0;
}

/* As in "id, name, price", unless the columns' own names begin with those spaces. */
static bool is_spaced(const struct tfs_csv_layout *layout, const struct tfs_csv_record *record)
{
    bool spaced = layout->dialect.syntax == TFS_SYNTAX_CSV && record->field_count > 1;
    for (size_t i = 1; spaced && i < record->field_count; i++) {
        int32_t target = layout->targets[i];
        spaced =
            record->fields[i].size > 0 && record->fields[i].data[0] == ' ' &&
            (target < 0 || layout->whole_rows || layout->schema->columns[target].name[0] != ' ');
    }
    return spaced;
}

static int match_by_name(struct tfs_loader_header *header, const struct tfs_csv_record *record,
                         uint64_t line, struct tfs_error *error)
{
    int32_t *targets = TFS_ARENA_NEW(&header->arena, int32_t, record->field_count);
    if (targets == NULL)
        return tfs_no_memory(error);
    header->layout.targets = targets;
    if ((tfs_wide_is_header(&header->layout, record)
             ? tfs_wide_match_names(&header->layout, record, &header->arena, error)
             : tfs_match_names(&header->layout, record, targets, error)) != 0) {
        tfs_error_prefix(error, "line %" PRIu64, line);
        header->refusal = *error;
        return tfs_error_code(error);
    }
    header->layout.field_count = record->field_count;
    header->layout.header = record->line;
    header->layout.dialect.spaced = is_spaced(&header->layout, record);
    return 0;
}

static bool is_blank(const struct tfs_loader_header *header, const struct tfs_csv_record *record)
{
    const struct tfs_csv_layout *layout = &header->layout;
    bool spaces_are_a_value = layout->schema->visible_count == 1 && layout->operation != 0;
    if (record->field_count == 0)
        return layout->dialect.syntax != TFS_SYNTAX_TSV || !layout->never_header;
    return !spaces_are_a_value && tfs_text_trim(record->line).size == 0;
}

/* All that JSON Lines has to decide is that there is a line. */
static void read_object_line(struct tfs_loader_header *header, struct tfs_slice text)
{
    while (text.size > 0 && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
        text.size--;
    header->layout.field_count = tfs_text_trim(text).size > 0;
}

int tfs_loader_header_read(struct tfs_loader_header *header, const struct tfs_csv_piece *piece,
                           bool replace, struct tfs_error *error)
{
    struct tfs_csv_layout *layout = &header->layout;
    struct tfs_csv_record record;
    if (layout->dialect.syntax == TFS_SYNTAX_JSONL) {
        read_object_line(header, tfs_buffer_slice(&piece->text));
        layout->whole_rows = tfs_wide_is_row_object(layout, piece);
        return 0;
    }
    tfs_arena_reset(&header->arena);
    int code = tfs_csv_split(layout->dialect, piece, &header->arena, &record, error);
    /* The reader will refuse or skip it, unless it may have been meant as a header. */
    if (code == EINVAL && layout->never_header)
        return match_by_position(header, &(struct tfs_csv_record){0}, error);
    TFS_TRY(code);
    if (is_blank(header, &record))
        return 0;
    if (layout->never_header)
        return match_by_position(header, &record, error);
    if (header->certain || count_names(layout, &record) > 0)
        return match_by_name(header, &record, piece->first_line, error);
    if (header->refusal.code != 0)
        return tfs_fail(error, EINVAL, "%s", header->refusal.message);
    if (replace)
        return tfs_loader_header_missing(header, piece->first_line, error);
    return match_by_position(header, &record, error);
}

int tfs_loader_header_copy(struct tfs_loader_header *header, const struct tfs_loader_header *from,
                           struct tfs_error *error)
{
    header->refusal = from->refusal;
    if (from->layout.header.size == 0)
        return 0;
    /* It is read anew, because the schema may have changed in between. */
    struct tfs_csv_piece piece = {.records = 1, .first_line = 1};
    set_delimiter(header, from->layout.dialect.delimiter);
    header->certain = from->certain;
    tfs_buffer_put(&piece.text, from->layout.header.data, from->layout.header.size);
    tfs_buffer_put_u8(&piece.text, '\n');
    int code = tfs_buffer_check(&piece.text, error);
    if (code == 0)
        code = tfs_loader_header_read(header, &piece, true, error);
    tfs_buffer_destroy(&piece.text);
    return code;
}
