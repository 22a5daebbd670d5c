#include "fs/write/inference.h"

#include "column/text/spelling.h"
#include "fs/write/naming.h"

#include <inttypes.h>
#include <stdlib.h>

int tfs_inference_create(struct tfs_runtime *runtime, struct tfs_loader_header *header,
                         const char *key_clause, struct tfs_inference **out,
                         struct tfs_error *error)
{
    enum tfs_operation operation = header->layout.operation;
    if (operation == TFS_UPDATE || operation == TFS_DELETE)
        return tfs_fail(error, EINVAL,
                        "the table has no columns yet; write rows to its insert.csv, or a CREATE "
                        "TABLE to its schema.sql");
    struct tfs_type_survey *survey;
    TFS_TRY(tfs_type_survey_create(&survey, error));
    *out = malloc(sizeof **out);
    if (*out == NULL) {
        tfs_type_survey_destroy(survey);
        return tfs_no_memory(error);
    }
    **out = (struct tfs_inference){
        .header = header, .key_clause = key_clause, .survey = survey, .spool.runtime = runtime};
    return 0;
}

void tfs_inference_destroy(struct tfs_inference *inference)
{
    if (inference == NULL)
        return;
    tfs_type_survey_destroy(inference->survey);
    tfs_type_survey_destroy(inference->earlier);
    free(inference->files.items);
    tfs_spool_destroy(&inference->spool);
    tfs_schema_release(inference->names);
    free(inference);
}

int tfs_inference_keep(struct tfs_inference *inference, struct tfs_slice bytes,
                       struct tfs_error *error)
{
    if (inference->files.count > 0)
        inference->files.items[inference->files.count - 1].bytes += bytes.size;
    return tfs_spool_append(&inference->spool, bytes, error);
}

static int name_columns(struct tfs_inference *inference, struct tfs_csv_record *record,
                        uint64_t line, struct tfs_error *error)
{
    struct tfs_loader_header *header = inference->header;
    size_t count = record->field_count;
    if (header->with->no_header) {
        count -= header->layout.operation == 0;
        for (size_t i = 0; i < count; i++)
            record->fields[i].size = 0;
    }
    if (tfs_name_columns(record->fields, count, false, inference->key_clause, &inference->names,
                         error) != 0) {
        if (inference->key_clause[0] != '\0' && !header->with->no_header)
            tfs_error_hint(error, "with/skip.N skips N lines above a header");
        return tfs_context(error, "line %" PRIu64, line);
    }
    inference->named_count = inference->names->visible_count;
    while (!header->with->no_header && count > 1 &&
           tfs_text_trim(record->fields[--count]).size == 0)
        inference->named_count--;
    header->layout.schema = inference->names;
    header->certain = true;
    return 0;
}

static int read_header(struct tfs_inference *inference, const struct tfs_csv_piece *piece,
                       struct tfs_arena *arena, struct tfs_error *error)
{
    struct tfs_loader_header *header = inference->header;
    struct tfs_csv_record record;
    if (header->layout.dialect.syntax == TFS_SYNTAX_JSONL)
        return tfs_loader_header_read(header, piece, false, error);
    if (!header->with->no_header && !header->with->header_yes)
        TFS_TRY(tfs_top_lines_check_format(piece, error));
    TFS_TRY(tfs_csv_split(header->layout.dialect, piece, arena, &record, error));
    if (record.field_count == 0 || tfs_text_trim(record.line).size == 0)
        return 0;
    if (!header->with->no_header && !header->with->header_yes)
        TFS_TRY(tfs_top_lines_begin(&inference->top, header, &record, piece->first_line, error));
    TFS_TRY(name_columns(inference, &record, piece->first_line, error));
    return tfs_loader_header_read(header, piece, false, error);
}

int tfs_inference_look(struct tfs_inference *inference, const struct tfs_csv_piece *piece,
                       struct tfs_error *error)
{
    if (tfs_loader_header_decided(inference->header)) {
        tfs_strays_set_aside(&inference->strays, &inference->top, inference->survey);
        return tfs_top_lines_look(&inference->top, inference->header, piece, error);
    }
    struct tfs_arena arena = {0};
    int code = read_header(inference, piece, &arena, error);
    tfs_arena_destroy(&arena);
    return code;
}

/* Names the columns after the keys, and moves each key's guess to its column's place. */
static int name_keys(struct tfs_inference *inference, struct tfs_error *error)
{
    struct tfs_type_survey *survey = inference->survey;
    for (size_t i = 0; i < survey->keys.count; i++) {
        if (tfs_text_trim(survey->keys.names[i]).size == 0)
            return tfs_fail(error, EINVAL, "an object has an empty key, which no column can have");
    }
    TFS_TRY(tfs_name_columns(survey->keys.names, survey->keys.count, true, inference->key_clause,
                             &inference->names, error));
    struct tfs_csv_layout layout = {.schema = inference->names};
    struct tfs_guess by_column[TFS_MAX_KEYS] = {0};
    for (size_t i = 0; i < survey->keys.count; i++) {
        int32_t target = tfs_layout_target(&layout, survey->keys.names[i]);
        if (target >= 0)
            tfs_guess_merge(&by_column[target], survey->guesses[i]);
    }
    memcpy(survey->guesses, by_column, sizeof by_column);
    inference->named_count = inference->names->visible_count;
    return 0;
}

/* A column of nothing but the likes of 1.500 goes by the decimal marks that the others show. If
 * they show none, semicolons speak for a decimal comma, and against a point. */
static bool may_be_thousands(struct tfs_guess guess, unsigned marks)
{
    unsigned own = guess.seen & (TFS_SEEN_POINT | TFS_SEEN_COMMA);
    return own != 0 && !(guess.seen & TFS_SEEN_SURE_MARK) &&
           own != (marks != 0 ? marks : TFS_SEEN_COMMA);
}

static struct tfs_type type_of(struct tfs_guess guess, bool in_key, unsigned marks)
{
    /* A key is never NULL. */
    if ((in_key && (guess.seen & TFS_SEEN_MARKER)) || may_be_thousands(guess, marks))
        guess.seen |= TFS_SEEN_TEXT;
    return tfs_guess_type(guess);
}

static size_t column_count(const struct tfs_inference *inference)
{
    const struct tfs_schema *names = inference->names;
    const struct tfs_guess *guesses = inference->survey->guesses;
    size_t count = names->visible_count;
    /* A delimiter at the end of every line makes no column. */
    while (count > TFS_MAX(inference->named_count, 1) && guesses[count - 1].seen == TFS_SEEN_GAP &&
           !names->columns[count - 1].in_key)
        count--;
    return count;
}

static int make_schema(const struct tfs_inference *inference, const struct tfs_schema **out,
                       struct tfs_error *error)
{
    const struct tfs_schema *names = inference->names;
    const struct tfs_guess *guesses = inference->survey->guesses;
    size_t count = column_count(inference);
    unsigned marks = 0;
    for (size_t i = 0; i < count; i++)
        marks |= tfs_guess_decimal_mark(guesses[i]);
    struct tfs_column *columns = calloc(names->column_count + 1, sizeof *columns);
    if (columns == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        columns[i] = names->columns[i];
        columns[i].type = type_of(guesses[i], columns[i].in_key, marks);
    }
    int code = tfs_schema_create(columns, count, names->key,
                                 tfs_schema_has_row_key(names) ? 0 : names->key_count,
                                 names->settings, out, error);
    free(columns);
    return code;
}

/* Leaves `names` NULL if no line named a column. */
static int end_survey(struct tfs_inference *inference, uint64_t *stray_line,
                      struct tfs_error *error)
{
    if (inference->survey->keys.count > 0)
        TFS_TRY(name_keys(inference, error));
    if (inference->names == NULL)
        return 0;
    TFS_TRY(tfs_strays_settle(&inference->strays, &inference->top, inference->header->with,
                              inference->survey, stray_line, error));
    return tfs_top_lines_confirm(&inference->top, &inference->header->layout, inference->survey,
                                 error);
}

/* Files may differ in their columns, so what each shows is gathered by name, as JSON's keys are. */
static int end_file(struct tfs_inference *inference, struct tfs_error *error)
{
    struct tfs_type_survey *earlier = inference->earlier;
    TFS_TRY(end_survey(inference, &inference->files.items[inference->files.count - 1].stray_line,
                       error));
    size_t count = inference->names != NULL ? column_count(inference) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t number = i;
        TFS_TRY(tfs_keys_number(&earlier->keys, tfs_slice_of(inference->names->columns[i].name),
                                &number, error));
        tfs_guess_merge(&earlier->guesses[number], inference->survey->guesses[i]);
    }
    tfs_schema_release(inference->names);
    tfs_type_survey_destroy(inference->survey);
    inference->names = NULL;
    inference->survey = NULL;
    inference->top = (struct tfs_top_lines){0};
    return 0;
}

int tfs_inference_next_file(struct tfs_inference *inference, struct tfs_input_file file,
                            struct tfs_error *error)
{
    bool first = inference->files.count == 0;
    if (!first)
        TFS_TRY(end_file(inference, error));
    TFS_TRY(tfs_type_survey_create(first ? &inference->earlier : &inference->survey, error));
    return TFS_PUSH(&inference->files, (struct tfs_surveyed_file){.file = file}, error);
}

int tfs_inference_conclude(struct tfs_inference *inference, const struct tfs_schema **out,
                           uint64_t *stray_line, struct tfs_error *error)
{
    *stray_line = 0;
    if (inference->files.count > 0) {
        TFS_TRY(end_file(inference, error));
        inference->survey = inference->earlier;
        inference->earlier = NULL;
    }
    TFS_TRY(end_survey(inference, stray_line, error));
    if (inference->names == NULL)
        return tfs_fail(error, EINVAL, "the table has no columns yet, and no line names any");
    return make_schema(inference, out, error);
}
