#include "fs/write/loader_piece.h"

#include "column/gather.h"
#include "column/wide.h"
#include "format/jsonl/reader.h"
#include "format/wide/reader.h"
#include "fs/write/rights.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Preparing refuses a whole piece, so each row is tried by itself. */
static int drop_bad_rows(const struct tfs_loader_work *work, struct tfs_batch *batch,
                         struct tfs_skips *skips, struct tfs_error *error)
{
    struct tfs_batch *one = NULL;
    uint32_t *good = calloc(batch->rows, sizeof *good);
    size_t count = 0;
    unsigned parts = TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS;
    int code =
        good == NULL ? tfs_no_memory(error) : tfs_batch_create_like(batch, 1, parts, &one, error);
    memset(batch->keys, 0, batch->rows * sizeof *batch->keys);
    for (size_t row = 0; code == 0 && row < batch->rows; row++) {
        tfs_batch_reset(one);
        tfs_batch_append(one, batch, row, 1);
        if (tfs_write_prepare(work->write, one, error) == 0)
            good[count++] = (uint32_t)row;
        else
            code = tfs_skips_take(skips, batch->lines[row], error);
    }
    if (code == 0)
        tfs_batch_keep(batch, good, count);
    tfs_batch_destroy(one);
    free(good);
    return code != 0 || count == 0 ? code : tfs_write_prepare(work->write, batch, error);
}

static int check_row_deletes(const struct tfs_batch *batch, const char *barred_family,
                             struct tfs_error *error)
{
    for (size_t row = 0; batch != NULL && barred_family != NULL && row < batch->rows; row++) {
        if (batch->operations[row] == TFS_DELETE &&
            batch->vectors[TFS_WIDE_COLUMN].bytes[row].size == 0) {
            tfs_refuse_barred_family(barred_family, error);
            return tfs_context(error, "line %" PRIu64, batch->lines[row]);
        }
    }
    return 0;
}

int tfs_loader_offer_skipping(struct tfs_error *error)
{
    if (error->code == EINVAL && strstr(error->message, "cannot be empty") != NULL)
        tfs_error_hint(error, "with/skip-bad skips such lines");
    return tfs_error_code(error);
}

static int read_rows(const struct tfs_loader_work *work, const struct tfs_csv_piece *piece,
                     struct tfs_loader_yield *yield, struct tfs_error *error)
{
    bool json = work->layout->dialect.syntax == TFS_SYNTAX_JSONL;
    int code = (work->layout->whole_rows ? tfs_wide_read
                : json                   ? tfs_jsonl_read
                       : tfs_csv_read)(work->layout, piece, yield->skips, &yield->batch, error);
    struct tfs_error earlier;
    bool barred = check_row_deletes(yield->batch, work->options->barred_family, &earlier) != 0;
    if (!barred && (yield->batch == NULL || yield->batch->rows == 0 ||
                    tfs_write_prepare(work->write, yield->batch, &earlier) == 0))
        return code;
    if (!barred && yield->skips != NULL &&
        drop_bad_rows(work, yield->batch, yield->skips, &earlier) == 0)
        return code;
    tfs_batch_destroy(yield->batch);
    yield->batch = NULL;
    *error = earlier;
    return tfs_loader_offer_skipping(error);
}

int tfs_loader_work_on(const struct tfs_loader_work *work, const struct tfs_csv_piece *piece,
                       struct tfs_loader_yield *yield, struct tfs_error *error)
{
    *yield = (struct tfs_loader_yield){0};
    if (work->options->with->skip_bad) {
        yield->skips = calloc(1, sizeof *yield->skips);
        if (yield->skips == NULL)
            return tfs_no_memory(error);
    }
    if (work->survey == NULL)
        return read_rows(work, piece, yield, error);
    TFS_TRY(tfs_type_survey_create(&yield->survey, error));
    bool json = work->layout->dialect.syntax == TFS_SYNTAX_JSONL;
    return (json ? tfs_jsonl_survey : tfs_csv_survey)(work->layout, piece, yield->skips,
                                                      yield->survey, error);
}

__attribute__((format(printf, 2, 3))) static void note(const struct tfs_loader_work *work,
                                                       const char *format, ...)
{
    char message[2 * TFS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (work->options->note != NULL)
        work->options->note(work->options->context, message);
}

static void list_skips(struct tfs_loader_work *work, struct tfs_skips *skips)
{
    work->skipped += skips->count;
    for (size_t i = 0; i < skips->listed && work->listed < TFS_MAX_LISTED_SKIPS;
         i++, work->listed++)
        note(work, "%s; the line was skipped", skips->items[i].message);
}

int tfs_loader_work_add(struct tfs_loader_work *work, struct tfs_loader_yield *yield,
                        struct tfs_error *error)
{
    int code = 0;
    work->rows += yield->batch != NULL    ? yield->batch->rows
                  : yield->survey != NULL ? yield->survey->rows
                                          : 0;
    if (yield->survey != NULL)
        code = tfs_type_survey_merge(work->survey, yield->survey, error);
    else if (yield->skips != NULL)
        list_skips(work, yield->skips);
    if (yield->batch != NULL)
        code = tfs_write_add(work->write, yield->batch, error);
    yield->batch = NULL;
    tfs_loader_yield_destroy(yield);
    return code;
}

void tfs_loader_yield_destroy(struct tfs_loader_yield *yield)
{
    tfs_batch_destroy(yield->batch);
    tfs_type_survey_destroy(yield->survey);
    if (yield->skips != NULL)
        tfs_arena_destroy(&yield->skips->arena);
    free(yield->skips);
    *yield = (struct tfs_loader_yield){0};
}

void tfs_loader_work_sum_up(struct tfs_loader_work *work)
{
    if (work->skipped > work->listed)
        note(work, "with/skip-bad skipped %" PRIu64 " lines, of which %zu are listed",
             work->skipped, work->listed);
    uint64_t ignored = tfs_write_skipped(work->write);
    if (ignored > 0)
        note(work, "with/ignore skipped %" PRIu64 " line%s with a duplicate or missing key",
             ignored, ignored == 1 ? "" : "s");
    work->rows = work->skipped = work->listed = 0;
}
