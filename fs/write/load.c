#include "fs/write/load.h"

#include "fs/write/inference.h"
#include "meta/spans.h"

#include <inttypes.h>

/* So high that a message's own line numbers can be told from any in the text that it quotes, and
 * still far below the 40 bits that `_row` has for a line. */
#define LINES_BEFORE_FILES ((uint64_t)123456789000)

static int take_text(struct tfs_intake *intake, struct tfs_slice text, struct tfs_error *error);

void tfs_load_end(struct tfs_load *load)
{
    struct tfs_write *write = load->batch.jobs.work.write;
    tfs_loader_jobs_destroy(&load->batch.jobs);
    tfs_write_destroy(write);
    tfs_inference_destroy(load->batch.inference);
    tfs_csv_cutter_destroy(&load->batch.cutter);
    tfs_buffer_destroy(&load->batch.piece.text);
    tfs_long_record_destroy(&load->batch.long_record);
    memset(&load->batch, 0, sizeof load->batch);
    tfs_loader_header_end_batch(&load->header);
    load->header.layout.stray_line = 0;
}

void tfs_load_destroy(struct tfs_load *load)
{
    tfs_load_end(load);
    tfs_intake_reset(&load->intake);
    tfs_loader_header_destroy(&load->header);
    tfs_table_release(load->table);
}

static void expect_top(struct tfs_load *load)
{
    const struct tfs_loader_options *options = &load->options;
    tfs_loader_header_init(&load->header, load->table->schema, options->operation, options->syntax,
                           options->with);
    load->intake =
        (struct tfs_intake){.with = options->with, .header = &load->header, .take = take_text};
}

void tfs_load_start_file(struct tfs_load *load, const struct tfs_table *table)
{
    tfs_load_destroy(load);
    load->table = tfs_table_retain(table);
    expect_top(load);
}

int tfs_load_begin(struct tfs_load *load, struct tfs_write_options options, struct tfs_error *error)
{
    struct tfs_loader_jobs *jobs = &load->batch.jobs;
    load->batch.begun = true;
    load->batch.options = options;
    load->batch.options.ignore |= load->options.with->ignore;
    load->batch.options.patient |= load->options.with->every_us != 0;
    jobs->runtime = tfs_client_runtime(load->client);
    jobs->work =
        (struct tfs_loader_work){.options = &load->options, .layout = &load->header.layout};
    tfs_intake_begin(&load->intake);
    if (load->table->schema != NULL)
        return 0;
    TFS_TRY(tfs_inference_create(jobs->runtime, &load->header, load->table->key_clause,
                                 &load->batch.inference, error));
    jobs->work.survey = load->batch.inference->survey;
    jobs->work.top = &load->batch.inference->top;
    return 0;
}

/* True while each record must be a piece of its own. */
static bool is_at_top(const struct tfs_load *load)
{
    const struct tfs_inference *inference = load->batch.inference;
    return !tfs_loader_header_decided(&load->header) ||
           (inference != NULL && inference->top.records_left > 0);
}

static int look_at_top(struct tfs_load *load, struct tfs_error *error)
{
    struct tfs_inference *inference = load->batch.inference;
    const struct tfs_csv_piece *piece = &load->batch.piece;
    if (inference == NULL)
        return tfs_loader_header_read(&load->header, piece, load->batch.options.replace, error);
    return tfs_inference_look(inference, piece, error);
}

/* A stream keeps the columns that its header was read with, and takes up the ranges added since. */
static int begin_write(struct tfs_load *load, struct tfs_error *error)
{
    const struct tfs_table *now = NULL;
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_get(load->client, load->table->id, &now, error));
    bool same_table = now->first_version == load->table->first_version;
    int code =
        tfs_table_with_columns(same_table ? now : load->table, load->table->schema, &table, error);
    if (code == 0)
        code = tfs_client_begin(load->client, table, load->batch.options,
                                &load->batch.jobs.work.write, error);
    tfs_table_release(table);
    tfs_table_release(now);
    return code;
}

static int start_piece(struct tfs_load *load, bool is_long, bool check, struct tfs_error *error)
{
    struct tfs_loader_jobs *jobs = &load->batch.jobs;
    bool at_top = is_at_top(load);
    TFS_TRY(tfs_csv_cutter_cut(&load->batch.cutter, &load->batch.piece, error));
    if (is_long)
        TFS_TRY(tfs_long_record_restore(&load->batch.long_record, &load->batch.piece, error));
    if (at_top)
        TFS_TRY(look_at_top(load, error));
    if (!tfs_loader_header_decided(&load->header))
        return 0;
    if (jobs->work.write == NULL && jobs->work.survey == NULL)
        TFS_TRY(begin_write(load, error));
    bool bulk = load->batch.bytes > TFS_SMALL_BATCH_BYTES;
    if (is_long || (bulk && !at_top))
        return tfs_loader_jobs_start(jobs, &load->batch.piece, error);
    return tfs_loader_jobs_run_here(jobs, &load->batch.piece, check && !bulk, error);
}

/* Sends the cutter's whole records, if it has any, on their way. A long one goes all the way. */
static int pass_on(struct tfs_load *load, bool check, struct tfs_error *error)
{
    struct tfs_loader_jobs *jobs = &load->batch.jobs;
    if (load->batch.cutter.piece.records == 0)
        return 0;
    if (load->batch.long_record.file == NULL)
        return start_piece(load, false, check, error);
    TFS_TRY(tfs_loader_jobs_finish(jobs, error));
    struct tfs_turn turn = tfs_long_rows_turn(jobs->runtime, true);
    int code = start_piece(load, true, check, error);
    if (code == 0)
        code = tfs_loader_jobs_finish(jobs, error);
    tfs_buffer_destroy(&load->batch.piece.text);
    tfs_turn_end(&turn);
    return code;
}

static int drain(struct tfs_load *load, bool check, struct tfs_error *error)
{
    TFS_TRY(pass_on(load, check, error));
    return tfs_loader_jobs_finish(&load->batch.jobs, error);
}

/* The cutter runs ahead of the parsing, so a line before the one that it refused may be bad too. */
static int refuse_earliest(struct tfs_load *load, struct tfs_error *error)
{
    struct tfs_error later = *error;
    TFS_TRY(drain(load, true, error));
    *error = later;
    return tfs_error_code(error);
}

static int take_text(struct tfs_intake *intake, struct tfs_slice text, struct tfs_error *error)
{
    struct tfs_load *load = TFS_CONTAINER(intake, struct tfs_load, intake);
    struct tfs_csv_cutter *cutter = &load->batch.cutter;
    if (!load->batch.cutting) {
        tfs_csv_cutter_init(cutter, load->header.layout.dialect,
                            load->batch.lines_before + intake->dropped_lines + 1);
        cutter->passes_nul = load->options.with->skip_bad;
        load->batch.cutting = true;
    }
    while (text.size > 0) {
        const struct tfs_csv_layout *layout = &load->header.layout;
        struct tfs_csv_piece_limits limits =
            tfs_loader_piece_limits(layout->fields != NULL ? layout->fields : layout->schema);
        if (is_at_top(load))
            limits.records = 1;
        if (tfs_csv_cutter_take(cutter, &text, limits, error) != 0)
            return refuse_earliest(load, error);
        if (load->batch.bytes <= TFS_SMALL_BATCH_BYTES || tfs_csv_cutter_is_full(cutter, limits))
            TFS_TRY(pass_on(load, true, error));
    }
    if (!tfs_long_record_is_due(cutter))
        return 0;
    TFS_TRY(pass_on(load, true, error));
    return tfs_long_record_set_aside(&load->batch.long_record, load->batch.jobs.runtime, cutter,
                                     error);
}

static uint64_t line_in_hand(const struct tfs_load *load)
{
    return load->batch.cutting ? load->batch.cutter.unfinished_line
                               : load->batch.lines_before + load->intake.dropped_lines + 1;
}

static int blame_intake(struct tfs_load *load, int code, struct tfs_error *error)
{
    if (code == 0 || !load->intake.failed_to_decode)
        return code;
    tfs_error_prefix(error, "line %" PRIu64, line_in_hand(load));
    return refuse_earliest(load, error);
}

int tfs_load_write(struct tfs_load *load, struct tfs_slice bytes, struct tfs_error *error)
{
    load->batch.bytes += bytes.size;
    TFS_TRY(blame_intake(load, tfs_intake_write(&load->intake, bytes, error), error));
    return load->batch.inference == NULL ? 0
                                         : tfs_inference_keep(load->batch.inference, bytes, error);
}

int tfs_load_drain(struct tfs_load *load, bool whole, struct tfs_error *error)
{
    if (whole)
        TFS_TRY(blame_intake(load, tfs_intake_finish(&load->intake, error), error));
    if (whole && load->batch.cutting && tfs_csv_cutter_finish(&load->batch.cutter, error) != 0)
        return refuse_earliest(load, error);
    return drain(load, false, error);
}

int tfs_load_next_file(struct tfs_load *load, struct tfs_input_file *file, struct tfs_error *error)
{
    if (load->batch.bytes > 0)
        TFS_TRY(tfs_load_drain(load, true, error));
    file->lines_before = TFS_MAX(line_in_hand(load) + 1, LINES_BEFORE_FILES);
    if (load->batch.inference != NULL)
        TFS_TRY(tfs_inference_next_file(load->batch.inference, *file, error));
    tfs_csv_cutter_destroy(&load->batch.cutter);
    load->batch.cutter = (struct tfs_csv_cutter){0};
    load->batch.cutting = false;
    load->batch.lines_before = file->lines_before;
    load->batch.jobs.work.survey =
        load->batch.inference != NULL ? load->batch.inference->survey : NULL;
    load->options.syntax = file->syntax;
    tfs_intake_reset(&load->intake);
    tfs_loader_header_destroy(&load->header);
    expect_top(load);
    tfs_intake_begin(&load->intake);
    return 0;
}

int tfs_load_commit(struct tfs_load *load, bool whole, uint64_t *version, struct tfs_error *error)
{
    struct tfs_loader_work *work = &load->batch.jobs.work;
    TFS_TRY(tfs_load_drain(load, whole, error));
    if (work->write == NULL && whole && load->batch.options.replace)
        return tfs_loader_header_missing(&load->header, 1, error);
    if (work->write == NULL)
        return 0;
    TFS_TRY(tfs_write_commit(work->write, version, error));
    uint64_t ignored = tfs_write_skipped(work->write);
    load->committed = (struct tfs_tally){work->rows - ignored, work->skipped + ignored};
    tfs_loader_work_sum_up(work);
    tfs_write_destroy(work->write);
    work->write = NULL;
    load->batch.bytes = 0;
    /* What a stream writes after its replace is added, and must match as the replace's lines did.
     */
    struct tfs_write_options *options = &load->batch.options;
    if (options->replace)
        *options = (struct tfs_write_options){.ignore = options->ignore,
                                              .patient = options->patient,
                                              .families = options->families,
                                              .lines = options->filter.count > 0 ? options->filter
                                                                                 : options->lines};
    return 0;
}
