#include "fs/write/loader.h"

#include "fs/write/backlog.h"
#include "fs/write/inference.h"

#include <stdlib.h>

#define REPLAY_BYTES TFS_MIB

struct tfs_loader {
    struct tfs_load load;
    struct tfs_backlog backlog;
    struct tfs_write_options next_options;
    struct tfs_error refusal; /* of the batch in progress, which then holds nothing else */
};

int tfs_loader_create(struct tfs_client *client, const struct tfs_table *table,
                      struct tfs_loader_options options, struct tfs_loader **out,
                      struct tfs_error *error)
{
    static const struct tfs_with no_options;
    struct tfs_loader *loader = calloc(1, sizeof *loader);
    if (loader == NULL)
        return tfs_no_memory(error);
    loader->load.client = client;
    loader->load.options = options;
    if (options.with == NULL)
        loader->load.options.with = &no_options;
    tfs_load_start_file(&loader->load, table);
    *out = loader;
    return 0;
}

void tfs_loader_discard(struct tfs_loader *loader)
{
    tfs_load_end(&loader->load);
    tfs_backlog_end(&loader->backlog, &loader->load);
    loader->refusal.code = 0;
}

void tfs_loader_destroy(struct tfs_loader *loader)
{
    if (loader == NULL)
        return;
    tfs_load_destroy(&loader->load);
    tfs_backlog_end(&loader->backlog, &loader->load);
    free(loader);
}

const struct tfs_table *tfs_loader_table(const struct tfs_loader *loader)
{
    return loader->load.table;
}

int tfs_loader_inherit(struct tfs_loader *loader, const struct tfs_loader *sibling,
                       struct tfs_error *error)
{
    if (loader->load.table->schema == NULL)
        return 0;
    return tfs_loader_header_copy(&loader->load.header, &sibling->load.header, error);
}

void tfs_loader_set_next(struct tfs_loader *loader, struct tfs_write_options options)
{
    loader->next_options = options;
}

/* Starts the file anew, on the table as it is now. */
static int look_again(struct tfs_load *load, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    tfs_client_refresh(load->client);
    TFS_TRY(tfs_client_get(load->client, load->table->id, &table, error));
    tfs_load_start_file(load, table);
    tfs_table_release(table);
    return 0;
}

static int begin(struct tfs_loader *loader, struct tfs_error *error)
{
    struct tfs_load *load = &loader->load;
    if (!load->batch.begun) {
        struct tfs_write_options options = loader->next_options;
        loader->next_options = (struct tfs_write_options){0};
        if (load->table->schema == NULL)
            TFS_TRY(look_again(load, error));
        TFS_TRY(tfs_load_begin(load, options, error));
    }
    return 0;
}

static int fail_the_rest(struct tfs_loader *loader, const struct tfs_error *error)
{
    tfs_loader_discard(loader);
    loader->refusal = *error;
    return tfs_error_code(error);
}

static int repeat_refusal(const struct tfs_loader *loader, struct tfs_error *error)
{
    if (loader->refusal.code != 0)
        *error = loader->refusal;
    return loader->refusal.code;
}

int tfs_loader_write(struct tfs_loader *loader, struct tfs_slice bytes, struct tfs_error *error)
{
    TFS_TRY(repeat_refusal(loader, error));
    if (bytes.size > 0 && (begin(loader, error) != 0 ||
                           tfs_backlog_write(&loader->backlog, &loader->load, bytes, error) != 0))
        return fail_the_rest(loader, error);
    return 0;
}

int tfs_loader_next_file(struct tfs_loader *loader, struct tfs_input_file *file,
                         struct tfs_error *error)
{
    TFS_TRY(repeat_refusal(loader, error));
    if (begin(loader, error) != 0 ||
        tfs_backlog_clear(&loader->backlog, &loader->load, true, error) != 0 ||
        tfs_load_next_file(&loader->load, file, error) != 0)
        return fail_the_rest(loader, error);
    return 0;
}

struct tfs_tally tfs_loader_tally(const struct tfs_loader *loader)
{
    const struct tfs_loader_work *work = &loader->load.batch.jobs.work;
    return loader->load.batch.begun ? (struct tfs_tally){work->rows, work->skipped}
                                    : loader->load.committed;
}

/* A first batch that has been surveyed. */
struct first_batch {
    struct tfs_write_options options;
    const struct tfs_table *bare; /* the table before it */
    const struct tfs_schema *schema;
    uint64_t stray_line;
    struct tfs_content *bytes;
    tfs_surveyed_files files; /* none for a plain stream */
    bool defined;             /* the table took this schema, and not a rival's */
};

static int replay_bytes(struct tfs_load *load, const struct first_batch *first, uint64_t offset,
                        uint64_t end, struct tfs_error *error)
{
    load->header.certain |= first->defined;
    char *piece = malloc(TFS_MIN(REPLAY_BYTES, end - offset) + TFS_SLACK_BYTES);
    int code = piece == NULL ? tfs_no_memory(error) : 0;
    for (; code == 0 && offset < end; offset += REPLAY_BYTES) {
        size_t size = TFS_MIN(REPLAY_BYTES, end - offset);
        code = first->bytes->read(first->bytes, offset, piece, size, error);
        if (code == 0)
            code = tfs_load_write(load, (struct tfs_slice){piece, size}, error);
    }
    free(piece);
    return code;
}

static int replay(struct tfs_load *load, const struct first_batch *first, struct tfs_error *error)
{
    load->header.layout.stray_line = first->stray_line;
    TFS_TRY(tfs_load_begin(load, first->options, error));
    uint64_t offset = 0;
    for (size_t i = 0; i < first->files.count; i++) {
        struct tfs_surveyed_file *file = &first->files.items[i];
        TFS_TRY(tfs_load_next_file(load, &file->file, error));
        load->header.layout.stray_line = file->stray_line;
        TFS_TRY(replay_bytes(load, first, offset, offset + file->bytes, error));
        offset += file->bytes;
    }
    return replay_bytes(load, first, offset, first->bytes->size, error);
}

/* If a rival has given the table a schema meanwhile, the batch is written under that one. */
static int define_once(struct tfs_load *load, struct first_batch *first, struct tfs_error *error)
{
    struct tfs_error cause;
    TFS_TRY(look_again(load, error));
    if (load->table->schema != NULL)
        return 0;
    if (strcmp(load->table->key_clause, first->bare->key_clause) != 0)
        return tfs_fail(error, ECANCELED, "the table's key was changed meanwhile");
    first->defined = tfs_client_alter(load->client, load->table, first->schema, false, &cause) == 0;
    TFS_TRY(look_again(load, error));
    if (load->table->schema != NULL)
        return 0;
    if (first->defined)
        return tfs_fail(error, ECANCELED, "the table's schema was changed meanwhile");
    *error = cause;
    return tfs_error_code(error);
}

/* A stream waits for a majority. A try that timed out may yet have given the table its schema. */
static int define(struct tfs_load *load, struct first_batch *first, struct tfs_error *error)
{
    int code = define_once(load, first, error);
    if (code != ETIMEDOUT || !first->options.patient)
        return code;
    while (code == ETIMEDOUT)
        code = define_once(load, first, error);
    first->defined |= code == 0 && tfs_schema_equivalent(load->table->schema, first->schema);
    return code;
}

/* It fails if a rival has committed under the schema, which then stays. */
static void take_back(struct tfs_load *load, const struct first_batch *first)
{
    struct tfs_error ignored;
    tfs_load_end(load);
    if (load->table->schema != NULL && tfs_schema_equivalent(load->table->schema, first->schema))
        tfs_client_undefine(load->client, load->table, first->bare->key_clause, false, &ignored);
    look_again(load, &ignored);
}

static int commit_first(struct tfs_load *load, bool whole, uint64_t *version,
                        struct tfs_error *error)
{
    struct tfs_inference *inference = load->batch.inference;
    TFS_TRY(tfs_load_drain(load, whole, error));
    if (!whole && inference->survey->rows == 0)
        return 0;
    struct first_batch first = {.options = load->batch.options,
                                .bare = tfs_table_retain(load->table)};
    int code = tfs_inference_conclude(inference, &first.schema, &first.stray_line, error);
    first.files = inference->files;
    inference->files = (tfs_surveyed_files){0};
    if (code == 0)
        code = tfs_spool_finish(&inference->spool, &first.bytes, error);
    if (code == 0)
        code = define(load, &first, error);
    if (code == 0)
        code = replay(load, &first, error);
    if (code == 0)
        code = tfs_load_commit(load, whole, version, error);
    /* After a timeout the batch may yet commit. */
    if (code != 0 && code != ETIMEDOUT && first.defined)
        take_back(load, &first);
    free(first.files.items);
    tfs_content_destroy(first.bytes);
    tfs_schema_release(first.schema);
    tfs_table_release(first.bare);
    return code;
}

static int commit(struct tfs_loader *loader, bool whole, uint64_t *version, struct tfs_error *error)
{
    struct tfs_load *load = &loader->load;
    *version = 0;
    TFS_TRY(repeat_refusal(loader, error));
    if (!load->batch.begun)
        return 0;
    TFS_TRY(tfs_backlog_clear(&loader->backlog, load, !whole, error));
    return (load->batch.inference != NULL ? commit_first : tfs_load_commit)(load, whole, version,
                                                                            error);
}

int tfs_loader_commit(struct tfs_loader *loader, uint64_t *version, struct tfs_error *error)
{
    int code = commit(loader, true, version, error);
    tfs_loader_discard(loader);
    return code;
}

int tfs_loader_commit_lines(struct tfs_loader *loader, uint64_t *version, struct tfs_error *error)
{
    return commit(loader, false, version, error) == 0 ? 0 : fail_the_rest(loader, error);
}
