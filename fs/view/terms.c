#include "fs/view/terms.h"

#include "column/family.h"
#include "column/key.h"
#include "column/wide.h"

#include <stdlib.h>

enum {
    LISTED_COLUMNS = 12
};

struct compiler {
    const struct tfs_schema *schema;
    struct tfs_arena *arena;
    struct tfs_view_terms *terms;
    struct tfs_predicate *predicates; /* room for those of the filter */
    struct tfs_error *error;
};

static const struct {
    const char *word; /* between the column and the value, or after the column */
    enum tfs_comparison comparison;
} comparisons[] = {
    {".eq.", TFS_EQUAL},       {".neq.", TFS_UNEQUAL},        {".lt.", TFS_LESS},
    {".lte.", TFS_AT_MOST},    {".gt.", TFS_GREATER},         {".gte.", TFS_AT_LEAST},
    {".prefix.", TFS_PREFIX},  {".contains.", TFS_CONTAINS},  {".in.", TFS_IN},
    {".is.null", TFS_IS_NULL}, {".is.notnull", TFS_NOT_NULL},
};

static size_t count_items(const char *list)
{
    size_t count = 1;
    for (; *list != '\0'; list++)
        count += *list == ',';
    return count;
}

static struct tfs_slice take_item(const char **list)
{
    struct tfs_slice item = {*list, strcspn(*list, ",")};
    *list += item.size + (item.data[item.size] == ',');
    return item;
}

static int decode(struct compiler *compiler, struct tfs_slice *text)
{
    char *plain = tfs_arena_bytes(compiler->arena, text->size + 1);
    size_t size = 0;
    if (plain == NULL)
        return tfs_no_memory(compiler->error);
    if (!tfs_percent_decode(*text, plain, &size))
        return tfs_fail(compiler->error, EINVAL, "a %% must begin %%XX, and is itself %%25");
    *text = (struct tfs_slice){plain, size};
    return 0;
}

static int find_column(struct compiler *compiler, struct tfs_slice name,
                       const struct tfs_column **out)
{
    const struct tfs_schema *schema = compiler->schema;
    TFS_TRY(decode(compiler, &name));
    *out = tfs_schema_find(schema, name);
    bool wide = tfs_schema_is_wide(schema);
    if (*out != NULL && (!wide || *out < schema->columns + schema->visible_count))
        return 0;
    struct tfs_buffer known = {0};
    for (size_t i = 0; i < TFS_MIN(schema->visible_count, (size_t)LISTED_COLUMNS); i++)
        tfs_buffer_printf(&known, "%s%s", i == 0 ? "" : ", ", schema->columns[i].name);
    tfs_error_set(compiler->error, EINVAL, "there is no column %s; the table has %s%s",
                  tfs_text_excerpt(name).text, known.failed ? "others" : known.data,
                  schema->visible_count > LISTED_COLUMNS ? " and more" : "");
    if (wide && memchr(name.data, ':', name.size) != NULL)
        tfs_error_hint(compiler->error, "where/column.eq.FAMILY:QUALIFIER/ picks a cell's column");
    tfs_buffer_destroy(&known);
    return EINVAL;
}

static int parse_value(struct compiler *compiler, const struct tfs_column *column,
                       struct tfs_type type, struct tfs_slice text, union tfs_value *out)
{
    TFS_TRY(decode(compiler, &text));
    if (tfs_value_parse(type, text, compiler->arena, out, compiler->error) == 0)
        return 0;
    bool advises_option = strstr(compiler->error->message, "with/") != NULL;
    return tfs_context(compiler->error, "column %s%s", column->name,
                       advises_option ? " (spell it as rows.csv does; with/ is not for paths)"
                                      : "");
}

/* A value that is too large for its column can still be compared with it. */
static struct tfs_type widest_like(struct tfs_type type)
{
    if (type.kind >= TFS_TINYINT && type.kind <= TFS_BIGINT)
        type.kind = TFS_BIGINT;
    if (type.kind == TFS_DECIMAL)
        type.precision =
            type.precision > TFS_MAX_NARROW_DIGITS ? TFS_MAX_DECIMAL_DIGITS : TFS_MAX_NARROW_DIGITS;
    type.max_characters = 0;
    return type;
}

static int parse_operand(struct compiler *compiler, const struct tfs_column *column,
                         struct tfs_slice text, union tfs_value *out)
{
    if (parse_value(compiler, column, widest_like(column->type), text, out) == 0)
        return 0;
    /* This fails too, and names the type that the user knows. */
    return parse_value(compiler, column, column->type, text, out);
}

/* A number that is finer than its column, as 1.5 is for an int, lies between two of its values.
 * Gives the lower. */
static bool parse_between(struct compiler *compiler, struct tfs_type type, struct tfs_slice text,
                          union tfs_value *out)
{
    bool is_integer = type.kind >= TFS_TINYINT && type.kind <= TFS_BIGINT;
    struct tfs_type finer = {
        .kind = TFS_DECIMAL, .precision = TFS_MAX_DECIMAL_DIGITS, .scale = type.scale};
    struct tfs_error ignored;
    union tfs_value value;
    tfs_int128 unit = 1;
    if ((!is_integer && type.kind != TFS_DECIMAL) || decode(compiler, &text) != 0)
        return false;
    for (; tfs_value_parse(finer, text, compiler->arena, &value, &ignored) != 0; unit *= 10) {
        if (finer.scale++ == TFS_MAX_DECIMAL_DIGITS)
            return false;
    }
    tfs_int128 below = value.wide / unit - (value.wide < 0);
    bool is_narrow = tfs_type_storage(type) == TFS_STORE_INTEGER;
    *out =
        is_narrow ? (union tfs_value){.integer = (int64_t)below} : (union tfs_value){.wide = below};
    return unit > 1 && (!is_narrow || below == out->integer);
}

static int compare_values(const void *a, const void *b, void *storage)
{
    return tfs_value_compare(*(enum tfs_storage *)storage, *(const union tfs_value *)a,
                             *(const union tfs_value *)b);
}

static int add_predicate(struct compiler *compiler, const struct tfs_column *column,
                         enum tfs_comparison comparison, const char *operand)
{
    enum tfs_storage storage = tfs_type_storage(column->type);
    if ((comparison == TFS_PREFIX || comparison == TFS_CONTAINS) && storage != TFS_STORE_BYTES) {
        return tfs_fail(compiler->error, EINVAL, "prefix and contains are for text, and %s is %s",
                        column->name, tfs_type_name(column->type).text);
    }
    size_t count = comparison == TFS_IN ? count_items(operand) : comparison < TFS_IN;
    union tfs_value *values = TFS_ARENA_NEW(compiler->arena, union tfs_value, count);
    if (values == NULL)
        return tfs_no_memory(compiler->error);
    bool below = comparison == TFS_LESS || comparison == TFS_AT_MOST;
    bool above = comparison == TFS_GREATER || comparison == TFS_AT_LEAST;
    bool between =
        (below || above) && parse_between(compiler, column->type, tfs_slice_of(operand), values);
    if (between)
        comparison = below ? TFS_AT_MOST : TFS_GREATER;
    for (size_t i = 0; i < count && !between; i++) {
        struct tfs_slice text = comparison == TFS_IN ? take_item(&operand) : tfs_slice_of(operand);
        TFS_TRY(parse_operand(compiler, column, text, &values[i]));
    }
    qsort_r(values, count, sizeof *values, compare_values, &storage);
    compiler->predicates[compiler->terms->filter.count++] =
        (struct tfs_predicate){column->id, column->type, comparison, count, values};
    return 0;
}

/* The column's name ends at the first operator, so most names may hold dots as they are. */
static int compile_where(struct compiler *compiler, const char *text)
{
    for (const char *dot = text; (dot = strchr(dot, '.')) != NULL; dot++) {
        for (size_t i = 0; i < TFS_COUNT(comparisons); i++) {
            size_t size = strlen(comparisons[i].word);
            if (strncmp(dot, comparisons[i].word, size) != 0 ||
                (dot[size - 1] != '.' && dot[size] != '\0'))
                continue;
            const struct tfs_column *column = NULL;
            TFS_TRY(find_column(compiler, (struct tfs_slice){text, (size_t)(dot - text)}, &column));
            return add_predicate(compiler, column, comparisons[i].comparison, dot + size);
        }
    }
    return tfs_fail(compiler->error, EINVAL,
                    "expected COLUMN.OPERATOR.VALUE, where the operator is eq, neq, lt, lte, gt, "
                    "gte, prefix, contains or in (with a,b,c); or COLUMN.is.null or "
                    "COLUMN.is.notnull");
}

static int parse_cell_column(struct compiler *compiler, struct tfs_slice text, union tfs_value *out)
{
    const struct tfs_column *column = &compiler->schema->columns[TFS_WIDE_COLUMN];
    TFS_TRY(parse_value(compiler, column, column->type, text, out));
    struct tfs_slice family = tfs_column_family(out->bytes);
    if (family.size == out->bytes.size)
        return tfs_fail(compiler->error, EINVAL, "expected a column as family:qualifier");
    if (tfs_schema_family(compiler->schema, family) == NULL)
        return tfs_fail(compiler->error, EINVAL, "the table has no family %s",
                        tfs_text_excerpt(family).text);
    return 0;
}

static int select_cells(struct compiler *compiler, struct tfs_slice text, struct tfs_slice *columns)
{
    union tfs_value column;
    size_t count = compiler->terms->cell_column_count++;
    TFS_TRY(parse_cell_column(compiler, text, &column));
    columns[count] = column.bytes;
    for (size_t earlier = 0; earlier < count; earlier++) {
        if (tfs_slice_equal(columns[earlier], column.bytes))
            return tfs_fail(compiler->error, EINVAL, "%s is named twice",
                            tfs_text_excerpt(column.bytes).text);
    }
    compiler->terms->cell_columns = columns;
    return 0;
}

static int compile_columns(struct compiler *compiler, const char *text, bool is_list)
{
    size_t items = is_list ? count_items(text) : 1;
    uint32_t *ids = TFS_ARENA_NEW(compiler->arena, uint32_t, items);
    struct tfs_slice *cell_columns = TFS_ARENA_NEW(compiler->arena, struct tfs_slice, items);
    if (ids == NULL || cell_columns == NULL)
        return tfs_no_memory(compiler->error);
    size_t count = 0;
    for (size_t i = 0; i < items; i++) {
        struct tfs_slice name = is_list ? take_item(&text) : tfs_slice_of(text);
        struct tfs_slice plain = name;
        const struct tfs_column *column = NULL;
        TFS_TRY(decode(compiler, &plain));
        if (tfs_schema_is_wide(compiler->schema) && tfs_column_family(plain).size < plain.size) {
            TFS_TRY(select_cells(compiler, name, cell_columns));
            continue;
        }
        TFS_TRY(find_column(compiler, name, &column));
        ids[count++] = column->id;
        for (size_t earlier = 0; earlier + 1 < count; earlier++) {
            if (ids[earlier] == column->id)
                return tfs_fail(compiler->error, EINVAL, "%s is named twice", column->name);
        }
    }
    compiler->terms->column_ids = ids;
    compiler->terms->column_count = count;
    return 0;
}

/* Takes the key, even on failure. */
static int keep_key(struct compiler *compiler, struct tfs_buffer *key)
{
    compiler->terms->key = tfs_buffer_slice(key);
    bool kept = !key->failed && tfs_arena_keep(compiler->arena, &compiler->terms->key);
    tfs_buffer_destroy(key);
    return kept ? 0 : tfs_no_memory(compiler->error);
}

/* The KEY of a wide table's row/KEY, or the COLUMN that follows it. */
static int compile_cell_part(struct compiler *compiler, size_t position, const char *text)
{
    struct tfs_view_terms *terms = compiler->terms;
    const struct tfs_column *column = &compiler->schema->columns[position];
    union tfs_value *value = TFS_ARENA_NEW(compiler->arena, union tfs_value, 1);
    struct tfs_predicate *parts = TFS_ARENA_NEW(compiler->arena, struct tfs_predicate, 2);
    if (value == NULL || parts == NULL)
        return tfs_no_memory(compiler->error);
    struct tfs_buffer key = {0};
    if (position == TFS_WIDE_ROW) {
        TFS_TRY(parse_value(compiler, column, column->type, tfs_slice_of(text), value));
        tfs_wide_put_row(&key, value->bytes);
    } else {
        TFS_TRY(parse_cell_column(compiler, tfs_slice_of(text), value));
        parts[TFS_WIDE_ROW] = terms->key_filter.items[TFS_WIDE_ROW];
        terms->cell_columns = &value->bytes;
        terms->cell_column_count = 1;
        tfs_buffer_put(&key, terms->key.data, terms->key.size);
        tfs_wide_put_column(&key, value->bytes);
    }
    parts[position] = (struct tfs_predicate){column->id, column->type, TFS_EQUAL, 1, value};
    terms->key_filter = (struct tfs_filter){parts, position + 1};
    return keep_key(compiler, &key);
}

static int compile_shown(struct compiler *compiler)
{
    struct tfs_view_terms *terms = compiler->terms;
    size_t count = terms->cell_column_count;
    terms->shown = terms->filter;
    if (count == 0)
        return 0;
    union tfs_value *values = TFS_ARENA_NEW(compiler->arena, union tfs_value, count);
    if (values == NULL)
        return tfs_no_memory(compiler->error);
    for (size_t i = 0; i < count; i++)
        values[i].bytes = terms->cell_columns[i];
    qsort_r(values, count, sizeof *values, compare_values, &(enum tfs_storage){TFS_STORE_BYTES});
    const struct tfs_column *column = &compiler->schema->columns[TFS_WIDE_COLUMN];
    compiler->predicates[terms->shown.count++] = (struct tfs_predicate){
        column->id, column->type, count == 1 ? TFS_EQUAL : TFS_IN, count, values};
    return 0;
}

static int compile_key(struct compiler *compiler, const char *text)
{
    const struct tfs_schema *schema = compiler->schema;
    size_t count = schema->key_count;
    if (count > 1 && count_items(text) != count) {
        return tfs_fail(compiler->error, EINVAL,
                        "the key has %zu columns, from %s to %s: give a value for each, with "
                        "commas between them and %%2C for a comma in one",
                        count, tfs_key_column(schema, 0)->name,
                        tfs_key_column(schema, count - 1)->name);
    }
    union tfs_value *values = TFS_ARENA_NEW(compiler->arena, union tfs_value, count);
    struct tfs_predicate *parts = TFS_ARENA_NEW(compiler->arena, struct tfs_predicate, count);
    if (values == NULL || parts == NULL)
        return tfs_no_memory(compiler->error);
    for (size_t i = 0; i < count; i++) {
        const struct tfs_column *column = tfs_key_column(schema, i);
        struct tfs_slice item = count > 1 ? take_item(&text) : tfs_slice_of(text);
        TFS_TRY(parse_value(compiler, column, column->type, item, &values[i]));
        parts[i] = (struct tfs_predicate){column->id, column->type, TFS_EQUAL, 1, &values[i]};
    }
    struct tfs_buffer key = {0};
    tfs_key_encode(schema, values, &key);
    compiler->terms->key_filter = (struct tfs_filter){parts, count};
    return keep_key(compiler, &key);
}

static int compile_step(struct compiler *compiler, unsigned step, const char *text)
{
    if (compiler->schema == NULL)
        return tfs_fail(compiler->error, EINVAL, "the table has no columns yet");
    if (step == TFS_STEP_WHERE)
        return compile_where(compiler, text);
    if (step != TFS_STEP_SELECT && tfs_schema_is_wide(compiler->schema))
        return compile_cell_part(compiler, step == TFS_STEP_ROW ? TFS_WIDE_ROW : TFS_WIDE_COLUMN,
                                 text);
    return step == TFS_STEP_ROW ? compile_key(compiler, text)
                                : compile_columns(compiler, text, step == TFS_STEP_SELECT);
}

static int compile_argument(struct compiler *compiler, unsigned step, const char *text)
{
    const char *name = step == TFS_STEP_WHERE    ? "where"
                       : step == TFS_STEP_ROW    ? "row"
                       : step == TFS_STEP_SELECT ? "select"
                                                 : "row/KEY";
    int code = compile_step(compiler, step, text);
    return code == 0 ? 0 : tfs_context(compiler->error, "%s/%.200s", name, text);
}

int tfs_view_terms(const struct tfs_view *view, const struct tfs_schema *schema,
                   struct tfs_arena *arena, struct tfs_view_terms *out, struct tfs_error *error)
{
    struct compiler compiler = {schema, arena, out, NULL, error};
    const char *end = view->text + view->text_bytes;
    size_t conditions = 0;
    *out = (struct tfs_view_terms){0};
    for (const char *next = view->text; next < end; next += strlen(next) + 1)
        conditions += *next == TFS_STEP_WHERE;
    if (view->family_id != 0 &&
        (schema == NULL || tfs_schema_family_by_id(schema, view->family_id) == NULL))
        return tfs_fail(error, ENOENT, "the family has been dropped, or had yet to be added");
    if (view->text_bytes == 0)
        return 0;
    compiler.predicates = TFS_ARENA_NEW(arena, struct tfs_predicate, conditions + 1);
    out->filter.items = compiler.predicates;
    if (compiler.predicates == NULL)
        return tfs_no_memory(error);
    for (const char *next = view->text; next < end; next += strlen(next) + 1)
        TFS_TRY(compile_argument(&compiler, (uint8_t)*next, next + 1));
    return compile_shown(&compiler);
}
