#include "fs/write/writer.h"

#include "fs/write/authors.h"
#include "fs/write/report.h"
#include "fs/write/ticker.h"

#include <inttypes.h>
#include <stdlib.h>

struct tfs_writer {
    struct tfs_sink model;
    struct tfs_view view;
    struct tfs_family_rights rights;
    atomic_bool cut_short;      /* a write has failed for its caller, whatever became of it here */
    atomic_bool unheard;        /* the caller of a close or fsync did not wait for the result */
    struct tfs_monitor monitor; /* guards the rest, and is held through a write or a commit */
    struct tfs_author *authors;
    bool truncated;       /* and no byte has been written since */
    bool from_start;      /* it has been truncated, so `next_offset` is its size */
    uint64_t next_offset; /* TFS_AT_END if any will do */
    /* Of a replace, after which later batches would add to the rows that were meant to go; or of a
     * stream, after which they would hide a gap. */
    int lasting_refusal;
    bool owns_table;
    pid_t opener; /* a thread, or 0 */
    struct tfs_file_names files;
    struct tfs_error last_refusal;
    struct tfs_ticker ticker;    /* of with/every */
    struct tfs_process let_down; /* gave its bytes to a batch that failed, and is yet to hear */
};

static void tick(struct tfs_ticker *ticker);

int tfs_writer_create(struct tfs_fs *fs, uint64_t table_id, const struct tfs_target *target,
                      const struct tfs_view *view, const struct tfs_family_rights *rights,
                      bool truncate, struct tfs_writer **out, struct tfs_error *error)
{
    struct tfs_writer *writer = calloc(1, sizeof *writer);
    if (writer == NULL)
        return tfs_no_memory(error);
    writer->view = *view;
    writer->rights = *rights;
    writer->model =
        (struct tfs_sink){fs, table_id, target, &writer->view, &writer->files, &writer->rights};
    tfs_monitor_init(&writer->monitor, fs->runtime->env);
    writer->ticker = (struct tfs_ticker){
        .monitor = &writer->monitor, .interval_us = view->with.every_us, .tick = tick};
    writer->truncated = writer->from_start = truncate;
    writer->next_offset = truncate ? 0 : TFS_AT_END;
    *out = writer;
    return 0;
}

void tfs_writer_own_table(struct tfs_writer *writer)
{
    writer->owns_table = true;
}

void tfs_writer_interrupt(struct tfs_writer *writer, bool in_write)
{
    atomic_store(in_write ? &writer->cut_short : &writer->unheard, true);
}

static int check_not_cut_short(const struct tfs_writer *writer, struct tfs_error *error)
{
    return writer->cut_short ? tfs_fail(error, ECANCELED, "a write was interrupted by a signal")
                             : 0;
}

void tfs_writer_set_opener(struct tfs_writer *writer, const struct tfs_caller *caller)
{
    writer->opener = caller->thread;
}

static int report(struct tfs_writer *writer, struct tfs_caller *caller,
                  const struct tfs_error *cause)
{
    return tfs_report_refusal(&writer->model, caller, false, cause);
}

void tfs_writer_destroy(struct tfs_writer *writer)
{
    if (writer == NULL)
        return;
    tfs_ticker_stop(&writer->ticker);
    if (writer->truncated) {
        struct tfs_error error;
        tfs_error_set(&error, EINVAL,
                      "a file was opened with > and closed with no byte in it, which "
                      "changes nothing (%s)",
                      writer->model.target->is_cell ? "cp /dev/null puts an empty cell"
                                                    : "a header alone empties rows.csv");
        report(writer, NULL, &error);
    }
    tfs_authors_destroy(writer->authors);
    tfs_file_names_destroy(&writer->files);
    free(writer);
}

/* Fails the rest of the batch. */
static int refuse(struct tfs_writer *writer, struct tfs_author *author, struct tfs_caller *caller,
                  const struct tfs_error *error)
{
    writer->model.target->type->discard(author->sink);
    tfs_report_describe(&writer->model, error, &writer->last_refusal);
    author->refusal = tfs_report_refusal(
        &writer->model, writer->files.list.count > 0 ? NULL : caller, writer->owns_table, error);
    if (author->replace || tfs_sink_is_stream(&writer->model))
        writer->lasting_refusal = author->refusal;
    if (author->giver.id != 0)
        writer->let_down = author->giver;
    return author->refusal;
}

static int commit_lines(struct tfs_writer *writer, struct tfs_author *author,
                        struct tfs_caller *caller)
{
    struct tfs_error error;
    if (author->refusal == 0 && writer->model.target->type->commit_lines(author->sink, &error) != 0)
        refuse(writer, author, caller, &error);
    return author->refusal;
}

/* A batch is open only until its process closes the file, so that process is there to be told. */
static void tick(struct tfs_ticker *ticker)
{
    struct tfs_writer *writer = TFS_CONTAINER(ticker, struct tfs_writer, ticker);
    for (struct tfs_author *author = writer->authors; author != NULL; author = author->next) {
        struct tfs_caller caller = {.thread = author->process.id, .user = author->user};
        if (author->open)
            commit_lines(writer, author, caller.thread != 0 ? &caller : NULL);
    }
}

static int begin_batch(struct tfs_writer *writer, struct tfs_author *author,
                       struct tfs_caller *caller, struct tfs_error *error)
{
    const struct tfs_target *target = writer->model.target;
    struct tfs_author *first = writer->authors;
    *author =
        (struct tfs_author){author->next, author->sink, .open = true,
                            .replace = (writer->truncated && target->replaces) || target->is_cell};
    writer->truncated = false;
    if (writer->lasting_refusal != 0) {
        return tfs_fail(error, writer->lasting_refusal, "%s was refused",
                        tfs_sink_is_stream(&writer->model) ? "an earlier line of this stream"
                                                           : "the replace that began this file");
    }
    if (first != author && first->replace) {
        return tfs_fail(error, EBUSY,
                        "another process is replacing the rows through the same descriptor");
    }
    if (tfs_sink_is_stream(&writer->model))
        TFS_TRY(tfs_ticker_start(&writer->ticker, error));
    if (target->type->begin == NULL)
        return 0;
    return target->type->begin(author->sink, caller, author->replace,
                               first == author ? NULL : first->sink, error);
}

static int begin_file(struct tfs_writer *writer, struct tfs_author *author, struct tfs_error *error)
{
    struct tfs_file_names *files = &writer->files;
    if (files->begun == files->list.count)
        return 0;
    if (tfs_sink_is_stream(&writer->model))
        return tfs_fail(error, EINVAL, "with/every makes many batches, and a load is one");
    TFS_TRY(writer->model.target->type->next_file(
        author->sink, &files->list.items[files->list.count - 1].file, error));
    files->begun = files->list.count;
    return 0;
}

static int check_offset(const struct tfs_writer *writer, uint64_t offset, struct tfs_error *error)
{
    bool begins = !writer->from_start && writer->next_offset == TFS_AT_END;
    if (writer->model.target->is_cell && begins && offset != 0)
        return tfs_fail(error, ESPIPE,
                        "a cell is written whole, and cannot be appended to or patched; use >");
    if (offset != TFS_AT_END && writer->next_offset != TFS_AT_END && offset != writer->next_offset)
        return tfs_fail(error, ESPIPE,
                        "a write at byte %" PRIu64 " does not follow the last one; "
                        "this file must be written in order",
                        offset);
    return 0;
}

static int write_locked(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t owner,
                        uint64_t offset, struct tfs_slice bytes)
{
    struct tfs_error error;
    struct tfs_author *author = tfs_author_of_owner(writer->authors, owner);
    if (author == NULL) {
        tfs_authors_recognise(writer->authors, caller);
        author = tfs_authors_take(&writer->authors, &writer->model, caller);
        if (author == NULL)
            return ENOMEM;
        if (!author->open && begin_batch(writer, author, caller, &error) != 0)
            refuse(writer, author, caller, &error);
        author->owner = owner;
        author->attached = true;
        author->user = caller->user;
        author->process = tfs_caller_process(caller);
    }
    if (author->refusal != 0)
        return author->refusal;
    if (check_offset(writer, offset, &error) != 0)
        return refuse(writer, author, caller, &error);
    if (check_not_cut_short(writer, &error) != 0 || begin_file(writer, author, &error) != 0 ||
        writer->model.target->type->write(author->sink, bytes, &error) != 0)
        return refuse(writer, author, caller, &error);
    writer->next_offset = offset == TFS_AT_END ? TFS_AT_END : offset + bytes.size;
    return 0;
}

int tfs_writer_write(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t owner,
                     uint64_t offset, struct tfs_slice bytes)
{
    if (bytes.size == 0)
        return 0;
    tfs_lock(&writer->monitor);
    int code = write_locked(writer, caller, owner, offset, bytes);
    tfs_unlock(&writer->monitor);
    return code;
}

int tfs_writer_next_file(struct tfs_writer *writer, enum tfs_syntax syntax, struct tfs_slice name)
{
    if (writer->model.target->type->next_file == NULL)
        return ENOTTY;
    tfs_lock(&writer->monitor);
    /* Bytes that came before the first file would belong to none. */
    int code = writer->authors != NULL && writer->files.list.count == 0
                   ? EBUSY
                   : tfs_file_names_add(&writer->files, syntax, name, &writer->last_refusal);
    tfs_unlock(&writer->monitor);
    return code;
}

struct tfs_tally tfs_writer_report(struct tfs_writer *writer, struct tfs_error *refusal)
{
    const struct tfs_sink_type *type = writer->model.target->type;
    struct tfs_tally tally = {0};
    tfs_lock(&writer->monitor);
    if (type->tally != NULL && writer->authors != NULL)
        tally = type->tally(writer->authors->sink);
    *refusal = writer->last_refusal;
    tfs_unlock(&writer->monitor);
    return tally;
}

static void start_again(struct tfs_writer *writer)
{
    tfs_authors_reset(writer->authors, &writer->model);
    writer->truncated = writer->from_start = true;
    writer->next_offset = 0;
    writer->lasting_refusal = 0;
}

static int truncate_locked(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t size)
{
    struct tfs_author *own = tfs_author_of_process(writer->authors, caller);
    struct tfs_error error;
    for (struct tfs_author *author = writer->authors; author != NULL; author = author->next) {
        if (author->open && author != own) {
            tfs_error_set(&error, EBUSY, "another process is writing through the same descriptor");
            return report(writer, caller, &error);
        }
    }
    if (size == 0)
        start_again(writer);
    if (writer->from_start && size == writer->next_offset)
        return 0;
    if (own != NULL && own->refusal != 0)
        return own->refusal;
    tfs_error_set(&error, EINVAL,
                  "this file can only be truncated to nothing, before it is written");
    return own != NULL ? refuse(writer, own, caller, &error) : report(writer, caller, &error);
}

int tfs_writer_truncate(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t size)
{
    tfs_lock(&writer->monitor);
    int code = truncate_locked(writer, caller, size);
    tfs_unlock(&writer->monitor);
    return code;
}

/* Why a close does not commit. */
static const char *const bad_ends[] = {
    [TFS_FATE_UNKNOWN] = "/proc does not show the writer, which may have been killed; such a "
                         "writer must commit with fsync",
    [TFS_FATE_KILLED] = "the writer was killed by a signal",
    [TFS_FATE_FAILED] = "the writer exited with a failure status",
};

static int end_batch(struct tfs_writer *writer, struct tfs_author *author,
                     struct tfs_caller *caller, enum tfs_fate fate)
{
    struct tfs_error error;
    author->open = false;
    if (author->refusal != 0)
        return author->refusal;
    if ((fate != TFS_FATE_WELL || writer->cut_short) && tfs_sink_is_stream(&writer->model)) {
        TFS_TRY(commit_lines(writer, author, caller));
        writer->model.target->type->discard(author->sink);
        return 0;
    }
    int code = check_not_cut_short(writer, &error);
    if (code == 0 && fate != TFS_FATE_WELL)
        code = tfs_fail(&error, ECANCELED, "%s", bad_ends[fate]);
    code = code != 0 ? code : writer->model.target->type->commit(author->sink, caller, &error);
    bool unheard = atomic_exchange(&writer->unheard, false);
    if (code != 0)
        return refuse(writer, author, caller, &error);
    if (unheard) {
        tfs_error_set(&error, EINTR, "the batch of a writer that was interrupted was written");
        tfs_fs_refuse(writer->model.fs, writer->model.table_id, NULL, &error);
    }
    return 0;
}

static int tell_if_let_down(struct tfs_writer *writer, struct tfs_caller *caller)
{
    if (writer->let_down.id == 0 ||
        !tfs_process_equal(writer->let_down, tfs_caller_process(caller)))
        return 0;
    writer->let_down = (struct tfs_process){0};
    return ECANCELED;
}

/* A shell closes a copy of the descriptor before its command writes, and closes the file after one
 * that failed. When one of these closes a file that it opened, it has written all that it meant to.
 */
static const char *const whole_writers[] = {"cp",  "mv",    "install",  "rsync",  "tar",  "bsdtar",
                                            "tee", "touch", "truncate", "python", "node", NULL};

static bool is_empty_cell(const struct tfs_writer *writer)
{
    return writer->truncated && writer->model.target->is_cell;
}

static int begin_empty(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t owner)
{
    return write_locked(writer, caller, owner, 0, tfs_slice_of(""));
}

int tfs_writer_sync(struct tfs_writer *writer, struct tfs_caller *caller)
{
    tfs_lock(&writer->monitor);
    int begun = is_empty_cell(writer) ? begin_empty(writer, caller, 0) : 0;
    tfs_authors_recognise(writer->authors, caller);
    struct tfs_author *author = tfs_author_of_process(writer->authors, caller);
    int code = author == NULL ? begun
               : tfs_sink_is_stream(&writer->model)
                   ? commit_lines(writer, author, caller)
                   : end_batch(writer, author, caller, TFS_FATE_WELL);
    code = code != 0 ? code : tell_if_let_down(writer, caller);
    tfs_unlock(&writer->monitor);
    return code;
}

int tfs_writer_close(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t owner)
{
    tfs_lock(&writer->monitor);
    bool empties = is_empty_cell(writer) && caller->thread == writer->opener &&
                   tfs_caller_runs(caller, whole_writers);
    int begun = empties ? begin_empty(writer, caller, owner) : 0;
    tfs_authors_detach(writer->authors, owner);
    struct tfs_author *author = tfs_author_of_owner(writer->authors, owner);
    int code = author == NULL ? begun : end_batch(writer, author, caller, tfs_caller_fate(caller));
    code = code != 0 ? code : tell_if_let_down(writer, caller);
    tfs_unlock(&writer->monitor);
    return code;
}
