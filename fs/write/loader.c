#include "fs/write/loader.h"

#include "fs/write/backlog.h"
#include "fs/write/first_batch.h"

#include <stdlib.h>

struct tfs_loader {
    struct tfs_load load;
    struct tfs_backlog backlog;
    struct tfs_table_claim *claim; /* while a first batch is in progress */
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
    tfs_claim_destroy(loader->claim);
    loader->claim = NULL;
    loader->refusal.code = 0;
}

void tfs_loader_destroy(struct tfs_loader *loader)
{
    if (loader == NULL)
        return;
    tfs_load_destroy(&loader->load);
    tfs_backlog_end(&loader->backlog, &loader->load);
    tfs_claim_destroy(loader->claim);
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

static int begin(struct tfs_loader *loader, struct tfs_error *error)
{
    struct tfs_load *load = &loader->load;
    if (!load->batch.begun) {
        struct tfs_write_options options = loader->next_options;
        loader->next_options = (struct tfs_write_options){0};
        if (load->table->schema == NULL)
            TFS_TRY(tfs_first_batch_claim(load, &loader->claim, error));
        TFS_TRY(tfs_load_begin(load, options, error));
        load->batch.jobs.work.claim = loader->claim;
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

static int commit(struct tfs_loader *loader, bool whole, uint64_t *version, struct tfs_error *error)
{
    struct tfs_load *load = &loader->load;
    *version = 0;
    TFS_TRY(repeat_refusal(loader, error));
    if (!load->batch.begun)
        return 0;
    TFS_TRY(tfs_backlog_clear(&loader->backlog, load, !whole, error));
    return load->batch.inference != NULL
               ? tfs_first_batch_commit(load, &loader->claim, whole, version, error)
               : tfs_load_commit(load, whole, version, error);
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
