#include "fs/write/top_lines.h"

#include "column/text/quoting.h"
#include "format/csv/picker.h"
#include "format/csv/quotes.h"

#include <inttypes.h>
#include <strings.h>

enum {
    YEAR_DIGITS = 4
};

static enum tfs_field_kind kind_of_guess(struct tfs_guess guess)
{
    struct tfs_type type = tfs_guess_type(guess);
    if (type.kind == TFS_TEXT)
        return TFS_FIELD_WORD;
    if (type.kind == TFS_BOOLEAN)
        return TFS_FIELD_BOOLEAN;
    return tfs_type_is_number(type) ? TFS_FIELD_NUMBER : TFS_FIELD_TIME;
}

static enum tfs_field_kind kind_of(struct tfs_slice text, struct tfs_spelling spelling)
{
    struct tfs_guess guess = {0};
    text = tfs_text_trim(text);
    if (text.size == 0)
        return TFS_FIELD_BLANK;
    tfs_guess_add(&guess, text, spelling);
    bool year = guess.seen == TFS_SEEN_NUMBER && text.size == YEAR_DIGITS &&
                memcmp(text.data, "18", 2) >= 0 && memcmp(text.data, "21", 2) <= 0;
    return year ? TFS_FIELD_YEAR : kind_of_guess(guess);
}

static int refuse_data(const struct tfs_top_lines *top, struct tfs_error *error)
{
    tfs_error_set(error, EINVAL, "line %" PRIu64 ": %s looks like a row, and not like a header",
                  top->line, top->shown.text);
    tfs_error_hint(error, "with/header.no names the columns column1, column2 and so on; "
                          "with/header.yes takes it as the header");
    return EINVAL;
}

static int refuse_title(const struct tfs_top_lines *top, uint64_t line, struct tfs_error *error)
{
    tfs_error_set(error, EINVAL,
                  "line %" PRIu64 ": %s looks like a title, since line %" PRIu64
                  " has more columns",
                  top->line, top->shown.text, line);
    tfs_error_hint(error,
                   "with/skip.%" PRIu64 " begins there; with/header.yes takes it as the header",
                   line - 1);
    return EINVAL;
}

/* Programs also give the extension .tsv to CSV. */
static int check_tsv(const struct tfs_top_lines *top, const struct tfs_csv_record *record,
                     struct tfs_error *error)
{
    struct tfs_slice line = record->line;
    bool quoted = tfs_csv_within_quotes(record->fields[0]).size < record->fields[0].size;
    bool untabbed = record->field_count == 1 && (memchr(line.data, ',', line.size) != NULL ||
                                                 memchr(line.data, ';', line.size) != NULL);
    if (!quoted && !untabbed)
        return 0;
    tfs_error_set(error, EINVAL, "line %" PRIu64 ": %s looks like CSV, since it has %s", top->line,
                  top->shown.text, quoted ? "quotes" : "no tab");
    tfs_error_hint(error, "copy it to a name that ends in .csv, where tabs will do too; "
                          "with/header.yes takes it as it is");
    return EINVAL;
}

int tfs_top_lines_check_format(const struct tfs_csv_piece *piece, struct tfs_error *error)
{
    static const char array[] = "JSON (hint: jq -c '.[]' makes lines of an array, for a name that "
                                "ends in .jsonl)";
    static const char markup[] = "HTML or XML (hint: save it as CSV)";
    static const char *const kinds[][2] = {
        {"{\"", "JSON Lines (hint: copy it to a name that ends in .jsonl)"},
        {"[{", array},
        {"<!doctype", markup},
        {"<html", markup},
        {"<?xml", markup},
    };
    struct tfs_slice text = tfs_buffer_slice(&piece->text);
    if (tfs_starts_with_bom(text))
        text = (struct tfs_slice){text.data + TFS_BOM_BYTES, text.size - TFS_BOM_BYTES};
    for (size_t i = 0; i < TFS_COUNT(kinds); i++) {
        size_t size = strlen(kinds[i][0]);
        if (text.size >= size && strncasecmp(text.data, kinds[i][0], size) == 0)
            return tfs_fail(error, EINVAL, "line %" PRIu64 ": this is no header, but %s",
                            piece->first_line, kinds[i][1]);
    }
    return 0;
}

/* As in "# made by x, y", "Exported:,2026-01-01" and "Report,2026". */
static bool is_like_title(const struct tfs_csv_record *record, size_t words, size_t named)
{
    struct tfs_slice first = record->fields[0];
    return words < named || (first.size > 1 && (memcmp(first.data, "# ", 2) == 0 ||
                                                memchr(first.data, ':', first.size) != NULL));
}

int tfs_top_lines_begin(struct tfs_top_lines *top, const struct tfs_loader_header *header,
                        const struct tfs_csv_record *record, uint64_t line, struct tfs_error *error)
{
    size_t words = 0;
    *top = (struct tfs_top_lines){.records_left = TFS_CSV_TOP_LINES,
                                  .line = line,
                                  .shown = tfs_text_excerpt(record->line),
                                  .field_count = record->field_count};
    for (size_t i = 0; i < record->field_count; i++) {
        enum tfs_field_kind kind = kind_of(record->fields[i], header->layout.dialect.spelling);
        top->named += kind != TFS_FIELD_BLANK;
        words += kind == TFS_FIELD_WORD;
        top->years += kind == TFS_FIELD_YEAR;
        if (i < TFS_COUNT(top->kinds))
            top->kinds[i] = (uint8_t)kind;
    }
    if (header->layout.dialect.syntax == TFS_SYNTAX_TSV)
        TFS_TRY(check_tsv(top, record, error));
    top->like_title = is_like_title(record, words, top->named);
    /* Numbers and dates may name a table's later columns, but hardly its first. */
    bool begins_as_row = top->kinds[0] == TFS_FIELD_NUMBER || top->kinds[0] == TFS_FIELD_TIME;
    return begins_as_row || (words == 0 && top->years < top->named) ? refuse_data(top, error) : 0;
}

/* A title has no delimiter to show, so the header below it may have another one. In a file of one
 * column, that takes two records alike. */
static int look_for_delimiter(struct tfs_top_lines *top, char delimiter,
                              const struct tfs_csv_piece *piece, struct tfs_error *error)
{
    struct tfs_csv_sniffer sniffer = {0};
    tfs_csv_sniff(&sniffer, tfs_buffer_slice(&piece->text));
    char likeliest = tfs_csv_likeliest_delimiter(&sniffer);
    size_t count = sniffer.counts[strcspn(TFS_CSV_DELIMITERS, (char[]){likeliest, '\0'})];
    size_t ours = sniffer.counts[strcspn(TFS_CSV_DELIMITERS, (char[]){delimiter, '\0'})];
    if (top->odd_count > 0 && sniffer.has_text && likeliest != delimiter && count == top->odd_count)
        return refuse_title(top, top->odd_line, error);
    if (likeliest != delimiter && count > ours && ours + 1 != top->field_count &&
        top->odd_count == 0) {
        refuse_title(top, piece->first_line, error);
        if (top->field_count > 1)
            tfs_error_hint(error, "with/delimiter.NAME says what parts its fields");
        return EINVAL;
    }
    if (sniffer.has_text) {
        top->odd_line = piece->first_line;
        top->odd_count = likeliest != delimiter && top->field_count == 1 ? count : 0;
    }
    return 0;
}

static int look_at_fields(struct tfs_top_lines *top, const struct tfs_csv_record *record,
                          struct tfs_csv_dialect dialect, uint64_t line, struct tfs_error *error)
{
    size_t filled = 0;
    size_t words = 0;
    size_t years = 0;
    for (size_t i = 0; i < record->field_count; i++) {
        enum tfs_field_kind kind = kind_of(record->fields[i], dialect.spelling);
        filled += kind != TFS_FIELD_BLANK;
        words += kind == TFS_FIELD_WORD || kind == TFS_FIELD_YEAR;
        years += kind == TFS_FIELD_YEAR;
        /* A lone year above another is a value. */
        if (kind == TFS_FIELD_YEAR && top->rows == 0 && top->years == 1 &&
            i < TFS_COUNT(top->kinds) && top->kinds[i] == TFS_FIELD_YEAR)
            top->kinds[i] = TFS_FIELD_NUMBER;
    }
    top->rows += filled > 0;
    bool wordy = top->rows == 1 && filled > 0 && words == filled && years == 0;
    if (wordy) {
        top->wordy_line = line;
        /* "Sales, March" has a space after its comma, and "name,qty" has none. */
        top->like_title |= dialect.spaced && memmem(record->line.data, record->line.size,
                                                    (char[]){dialect.delimiter, ' '}, 2) == NULL;
    }
    /* A spreadsheet pads a title with delimiters; pandas and R leave out only the first name. */
    size_t unnamed = top->field_count - top->named - (top->kinds[0] == TFS_FIELD_BLANK);
    bool padded = unnamed > 0 && 2 * top->named <= top->field_count && 2 * words >= filled;
    bool wider = record->field_count > top->field_count && words == filled;
    if (filled > top->named && (padded || wider))
        return refuse_title(top, line, error);
    if (!wordy && filled > 1 && filled == top->field_count && record->field_count == filled)
        top->records_left = 0;
    return 0;
}

int tfs_top_lines_look(struct tfs_top_lines *top, const struct tfs_loader_header *header,
                       const struct tfs_csv_piece *piece, struct tfs_error *error)
{
    struct tfs_csv_dialect dialect = header->layout.dialect;
    struct tfs_arena arena = {0};
    struct tfs_csv_record record;
    struct tfs_error left_to_the_survey;
    top->records_left--;
    if (!header->delimiter_given)
        TFS_TRY(look_for_delimiter(top, dialect.delimiter, piece, error));
    int code = 0;
    if (tfs_csv_split(dialect, piece, &arena, &record, &left_to_the_survey) == 0)
        code = look_at_fields(top, &record, dialect, piece->first_line, error);
    tfs_arena_destroy(&arena);
    return code;
}

/* It is a row if it is like the others in every column where that could show, or if it is alone
 * and has more than words and years. */
int tfs_top_lines_confirm(const struct tfs_top_lines *top, const struct tfs_csv_layout *layout,
                          const struct tfs_type_survey *survey, struct tfs_error *error)
{
    const struct tfs_guess *guesses = survey->guesses;
    bool alike = false;
    for (size_t i = 0; i < TFS_MIN(top->field_count, TFS_COUNT(top->kinds)); i++) {
        if (survey->rows == 0 && top->kinds[i] > TFS_FIELD_YEAR)
            return refuse_data(top, error);
        int32_t target = layout->targets[i];
        enum tfs_field_kind below = target < 0 ? TFS_FIELD_WORD : kind_of_guess(guesses[target]);
        if (below == TFS_FIELD_WORD || top->kinds[i] == TFS_FIELD_BLANK ||
            top->kinds[i] == TFS_FIELD_YEAR)
            continue;
        if (top->kinds[i] != below)
            return 0;
        alike = true;
    }
    return alike ? refuse_data(top, error) : 0;
}
