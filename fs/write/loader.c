#include "fs/write/loader.h"

#include "fs/write/loader_header.h"
#include "fs/write/loader_jobs.h"

#include <stdlib.h>

/* Up to here, a batch is parsed and checked inside each write, where the shell sees its errors. */
#define SMALL_BATCH_BYTES (64 * TFS_KIB)

/* The batch in progress. All zero before its first byte. */
struct load {
    bool begun;
    bool bulk;
    struct tfs_write_options options;
    struct tfs_csv_cutter cutter;
    struct tfs_csv_piece piece; /* the one in hand */
    struct tfs_loader_jobs jobs;
    struct tfs_write *write;
};

struct tfs_loader {
    struct tfs_client *client;
    const struct tfs_table *table;
    struct tfs_csv_piece_limits limits;
    struct tfs_loader_header header;
    struct tfs_write_options next_options;
    struct load load;
    struct tfs_error refusal; /* of the batch in progress, which then holds nothing else */
};

int tfs_loader_create(struct tfs_client *client, const struct tfs_table *table,
                      struct tfs_loader_options options, struct tfs_loader **out,
                      struct tfs_error *error)
{
    if (table->schema == NULL)
        return tfs_fail(error, EINVAL,
                        "the table has no columns yet; write a CREATE TABLE to its schema.sql");
    struct tfs_loader *loader = malloc(sizeof *loader);
    if (loader == NULL)
        return tfs_no_memory(error);
    *loader = (struct tfs_loader){
        .client = client,
        .table = tfs_table_retain(table),
        .limits = tfs_loader_piece_limits(table->schema),
        .header.layout = {.dialect = TFS_CSV_RFC_4180,
                          .schema = table->schema,
                          .operation = options.operation},
    };
    *out = loader;
    return 0;
}

static int begin_load(struct tfs_loader *loader, struct tfs_error *error)
{
    struct load *load = &loader->load;
    load->begun = true;
    load->options = loader->next_options;
    loader->next_options = (struct tfs_write_options){0};
    tfs_csv_cutter_init(&load->cutter, loader->header.layout.dialect);
    TFS_TRY(tfs_client_begin(loader->client, loader->table, load->options, &load->write, error));
    load->jobs = (struct tfs_loader_jobs){.runtime = tfs_client_runtime(loader->client),
                                          .layout = &loader->header.layout,
                                          .write = load->write};
    return 0;
}

static void end_load(struct tfs_loader *loader)
{
    struct load *load = &loader->load;
    tfs_loader_jobs_destroy(&load->jobs);
    tfs_write_destroy(load->write);
    tfs_csv_cutter_destroy(&load->cutter);
    tfs_buffer_destroy(&load->piece.text);
    *load = (struct load){0};
    tfs_loader_header_end_batch(&loader->header);
}

void tfs_loader_discard(struct tfs_loader *loader)
{
    end_load(loader);
    loader->refusal.code = 0;
}

void tfs_loader_destroy(struct tfs_loader *loader)
{
    if (loader == NULL)
        return;
    end_load(loader);
    tfs_loader_header_destroy(&loader->header);
    tfs_table_release(loader->table);
    free(loader);
}

int tfs_loader_inherit(struct tfs_loader *loader, const struct tfs_loader *sibling,
                       struct tfs_error *error)
{
    return tfs_loader_header_copy(&loader->header, &sibling->header, error);
}

void tfs_loader_set_next(struct tfs_loader *loader, struct tfs_write_options options)
{
    loader->next_options = options;
}

/* Sends the cutter's whole records, if it has any, on their way to the write. */
static int pass_on(struct tfs_loader *loader, bool check, struct tfs_error *error)
{
    struct load *load = &loader->load;
    struct tfs_loader_header *header = &loader->header;
    if (load->cutter.piece.records == 0)
        return 0;
    TFS_TRY(tfs_csv_cutter_cut(&load->cutter, &load->piece, error));
    if (!tfs_loader_header_decided(header))
        TFS_TRY(tfs_loader_header_read(header, &load->piece, load->options.replace, error));
    if (!tfs_loader_header_decided(header))
        return 0;
    if (load->bulk)
        return tfs_loader_jobs_start(&load->jobs, &load->piece, error);
    return tfs_loader_jobs_run_here(&load->jobs, &load->piece, check, error);
}

static int drain(struct tfs_loader *loader, bool check, struct tfs_error *error)
{
    TFS_TRY(pass_on(loader, check, error));
    return tfs_loader_jobs_finish(&loader->load.jobs, error);
}

/* The cutter runs ahead of the parsing, so a line before the one that it refused may be bad too. */
static int refuse_earliest(struct tfs_loader *loader, const struct tfs_error *cutters,
                           struct tfs_error *error)
{
    TFS_TRY(drain(loader, true, error));
    *error = *cutters;
    return tfs_error_code(error);
}

static int take(struct tfs_loader *loader, struct tfs_slice bytes, struct tfs_error *error)
{
    struct load *load = &loader->load;
    if (!load->begun)
        TFS_TRY(begin_load(loader, error));
    load->bulk = load->cutter.taken_bytes + bytes.size > SMALL_BATCH_BYTES;
    while (bytes.size > 0) {
        struct tfs_csv_piece_limits limits = loader->limits;
        if (!tfs_loader_header_decided(&loader->header))
            limits.records = 1;
        struct tfs_error cutters;
        if (tfs_csv_cutter_take(&load->cutter, &bytes, limits, &cutters) != 0)
            return refuse_earliest(loader, &cutters, error);
        if (!load->bulk || tfs_csv_cutter_is_full(&load->cutter, limits))
            TFS_TRY(pass_on(loader, true, error));
    }
    return 0;
}

int tfs_loader_write(struct tfs_loader *loader, struct tfs_slice bytes, struct tfs_error *error)
{
    if (loader->refusal.code != 0) {
        *error = loader->refusal;
        return loader->refusal.code;
    }
    int code = bytes.size == 0 ? 0 : take(loader, bytes, error);
    if (code != 0) {
        loader->refusal = *error;
        end_load(loader);
    }
    return code;
}

static int commit(struct tfs_loader *loader, uint64_t *version, struct tfs_error *error)
{
    struct load *load = &loader->load;
    struct tfs_error cutters;
    if (tfs_csv_cutter_finish(&load->cutter, &cutters) != 0)
        return refuse_earliest(loader, &cutters, error);
    TFS_TRY(drain(loader, false, error));
    if (load->options.replace && !tfs_loader_header_decided(&loader->header))
        return tfs_loader_header_missing(1, error);
    return tfs_write_commit(load->write, version, error);
}

int tfs_loader_commit(struct tfs_loader *loader, uint64_t *version, struct tfs_error *error)
{
    int code = loader->refusal.code;
    *version = 0;
    if (code != 0)
        *error = loader->refusal;
    else if (loader->load.begun)
        code = commit(loader, version, error);
    tfs_loader_discard(loader);
    return code;
}
