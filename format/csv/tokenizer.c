/* The plain tokenizer is the definition. Its twin in steps.c does nearly all the work. */
#include "format/csv/tokenizer.h"

#include "base/cpu.h"
#include "format/csv/steps.h"

#include <stdlib.h>

static enum tfs_csv_place place_after(enum tfs_csv_place place, char byte)
{
    if (place == TFS_CSV_QUOTED)
        return byte == '"' ? TFS_CSV_AFTER_QUOTE : TFS_CSV_QUOTED;
    if (byte == '"' && place != TFS_CSV_UNQUOTED)
        return TFS_CSV_QUOTED;
    return byte == ' ' && place == TFS_CSV_FIELD_START ? TFS_CSV_FIELD_START : TFS_CSV_UNQUOTED;
}

static void tokenize_plainly(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t from,
                             size_t to, struct tfs_csv_tokens *tokens)
{
    struct tfs_csv_tokenizer now = *tokenizer;
    bool quoting = now.dialect.syntax == TFS_SYNTAX_CSV;
    for (size_t at = from; at < to; at++) {
        char byte = text[at];
        bool rest_of_crlf = byte == '\n' && now.after_cr;
        now.after_cr = byte == '\r';
        if (rest_of_crlf)
            continue;
        bool line_end = byte == '\n' || byte == '\r';
        now.lines += line_end;
        now.unusual |= (signed char)byte <= 0;
        if (now.place == TFS_CSV_QUOTED || (!line_end && byte != now.dialect.delimiter)) {
            now.place = quoting ? place_after(now.place, byte) : TFS_CSV_UNQUOTED;
            continue;
        }
        now.place = TFS_CSV_FIELD_START;
        if (tokens->with_fields)
            tokens->fields.items[tokens->fields.count++] = (uint32_t)at;
        if (line_end)
            tokens->records.items[tokens->records.count++] = (struct tfs_csv_record_end){
                (uint32_t)at, (uint32_t)tokens->fields.count, now.lines};
    }
    *tokenizer = now;
}

struct tfs_csv_tokenizer tfs_csv_tokenizer(struct tfs_csv_dialect dialect)
{
    return (struct tfs_csv_tokenizer){.dialect = dialect, .use_avx2 = tfs_cpu_has_avx2()};
}

void tfs_csv_rewind(struct tfs_csv_tokenizer *tokenizer, const char *text,
                    struct tfs_csv_record_end record)
{
    tokenizer->place = TFS_CSV_FIELD_START;
    tokenizer->after_cr = text[record.offset] == '\r';
    tokenizer->lines = record.lines;
}

int tfs_csv_tokenize(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t from, size_t to,
                     struct tfs_csv_tokens *tokens, struct tfs_error *error)
{
    size_t room = to - from + TFS_CSV_STEP_BYTES;
    TFS_TRY(TFS_RESERVE(&tokens->records, room, error));
    if (tokens->with_fields)
        TFS_TRY(TFS_RESERVE(&tokens->fields, room, error));
    while (from < to) {
        from = tfs_csv_tokenize_steps(tokenizer, text, from, to, tokens);
        size_t stop = TFS_MIN(from + TFS_CSV_STEP_BYTES, to);
        tokenize_plainly(tokenizer, text, from, stop, tokens);
        from = stop;
    }
    return 0;
}

void tfs_csv_tokens_destroy(struct tfs_csv_tokens *tokens)
{
    free(tokens->fields.items);
    free(tokens->records.items);
    *tokens = (struct tfs_csv_tokens){0};
}
