#include "fs/write/first_batch.h"

#include "format/jsonl/reader.h"
#include "fs/write/inference.h"
#include "fs/write/naming.h"

#include <inttypes.h>
#include <stdlib.h>

#define REPLAY_BYTES TFS_MIB

enum {
    MAX_LOST_CLAIMS = 16
};

/* One that has been surveyed. */
struct first_batch {
    struct tfs_write_options options;
    bool whole;
    const struct tfs_table *bare; /* the table before it */
    const struct tfs_schema *schema;
    uint64_t stray_line;
    struct tfs_content *bytes;
    tfs_surveyed_files files; /* none for a plain stream */
    bool own_schema;          /* it is being written under this schema, and not a rival's */
};

/* A stream waits for a majority. */
static bool should_wait(const struct tfs_load *load, int code)
{
    return code == ETIMEDOUT && load->options.with->every_us != 0 &&
           tfs_client_is_remote(load->client);
}

static int claim_table(struct tfs_load *load, uint64_t table_id, int64_t patience_us,
                       struct tfs_table_claim **claim, struct tfs_error *error)
{
    int code;
    do
        code = tfs_client_claim(load->client, table_id, patience_us, claim, error);
    while (should_wait(load, code));
    TFS_TRY(code);
    const struct tfs_table *table = NULL;
    if (*claim == NULL)
        TFS_TRY(tfs_client_get(load->client, table_id, &table, error));
    tfs_load_start_file(load, *claim != NULL ? tfs_claim_table(*claim) : table);
    tfs_table_release(table);
    if (*claim == NULL && load->table->schema == NULL)
        return tfs_fail(error, ECANCELED, "the table's schema was changed meanwhile");
    return 0;
}

int tfs_first_batch_claim(struct tfs_load *load, struct tfs_table_claim **claim,
                          struct tfs_error *error)
{
    return claim_table(load, load->table->id, TFS_CLAIM_PATIENCE_US, claim, error);
}

/* A piece that cannot be read even as text is refused by the second pass, with the true types. */
static int check_as_text(const struct tfs_loader_work *work, const struct tfs_csv_layout *layout,
                         const struct tfs_csv_piece *piece, struct tfs_error *error)
{
    const struct tfs_with *with = work->options->with;
    struct tfs_key_terms terms = {
        layout->dialect.spelling, with->ignore, with->skip_bad,
        .stray_lines = {work->top->wordy_line, work->survey->totals_line}};
    struct tfs_seen_keys *keys = tfs_claim_keys(work->claim);
    struct tfs_batch *rows = NULL;
    struct tfs_skips skips = {0};
    bool json = layout->dialect.syntax == TFS_SYNTAX_JSONL;
    int code = (json ? tfs_jsonl_read : tfs_csv_read)(layout, piece, with->skip_bad ? &skips : NULL,
                                                      &rows, error);
    bool unreadable = code != 0 && code != ENOMEM;
    if (code == 0)
        code = tfs_seen_keys_check(keys, layout->schema, rows, &terms, error);
    /* A rival that has taken the claim may have added the key. */
    if (unreadable || (code == ENOKEY && tfs_claim_was_lost(work->claim))) {
        tfs_seen_keys_forget(keys);
        code = 0;
    }
    tfs_arena_destroy(&skips.arena);
    tfs_batch_destroy(rows);
    return code == 0 ? 0 : tfs_loader_offer_skipping(error);
}

int tfs_first_batch_check(const struct tfs_loader_work *work, const struct tfs_csv_piece *piece,
                          struct tfs_error *error)
{
    const char *key_clause = tfs_claim_table(work->claim)->key_clause;
    struct tfs_csv_layout layout = *work->layout;
    if (key_clause[0] == '\0')
        return 0;
    if (layout.dialect.syntax != TFS_SYNTAX_JSONL)
        return check_as_text(work, &layout, piece, error);
    const struct tfs_keys *names = &work->survey->keys;
    if (names->count == 0)
        return 0;
    int code =
        tfs_name_columns(names->names, names->count, true, key_clause, &layout.schema, error);
    /* Lines that lack the key are skipped, if a later one has it. */
    if (code == EINVAL && work->options->with->skip_bad)
        return 0;
    if (code != 0)
        return tfs_context(error, "line %" PRIu64, piece->first_line);
    code = check_as_text(work, &layout, piece, error);
    tfs_schema_release(layout.schema);
    return code;
}

static int replay_bytes(struct tfs_load *load, const struct first_batch *first, uint64_t offset,
                        uint64_t end, struct tfs_error *error)
{
    load->header.certain |= first->own_schema;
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

static int replay(struct tfs_load *load, const struct first_batch *first,
                  struct tfs_write_options options, struct tfs_error *error)
{
    load->header.layout.stray_line = first->stray_line;
    TFS_TRY(tfs_load_begin(load, options, error));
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

static int write_as_successor(struct tfs_load *load, struct tfs_table_claim *claim,
                              struct first_batch *first, uint64_t *version, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    struct tfs_write_options options = first->options;
    /* A file that is copied in is a load, however small, and can be looked at as one. */
    options.as_rowsets = options.replace && first->whole;
    first->own_schema = true;
    TFS_TRY(tfs_claim_define(claim, first->schema, &table, error));
    tfs_load_start_file(load, table);
    TFS_TRY(replay(load, first, options, error));
    TFS_TRY(tfs_load_commit(load, first->whole, version, error));
    TFS_TRY(tfs_claim_publish(claim, *version, options.patient, &table, error));
    tfs_table_release(load->table);
    load->table = table;
    return 0;
}

/* Whoever loses a claim waits longer for the next, so rivals cannot displace each other for ever.
 */
static int write_first(struct tfs_load *load, struct tfs_table_claim **claim,
                       struct first_batch *first, uint64_t *version, struct tfs_error *error)
{
    for (int losses = 0; *claim != NULL;) {
        if (strcmp(tfs_claim_table(*claim)->key_clause, first->bare->key_clause) != 0)
            return tfs_fail(error, ECANCELED, "the table's key was changed meanwhile");
        int code = write_as_successor(load, *claim, first, version, error);
        if (code == 0)
            return 0;
        tfs_load_start_file(load, first->bare);
        if (!should_wait(load, code) && !tfs_claim_was_lost(*claim))
            return code;
        if (code != ETIMEDOUT && ++losses == MAX_LOST_CLAIMS)
            return tfs_fail(error, ECANCELED, "rivals keep taking the place of this first batch");
        tfs_claim_destroy(*claim);
        TFS_TRY(claim_table(load, first->bare->id, TFS_CLAIM_PATIENCE_US << losses, claim, error));
    }
    first->own_schema = false;
    TFS_TRY(replay(load, first, first->options, error));
    return tfs_load_commit(load, first->whole, version, error);
}

int tfs_first_batch_commit(struct tfs_load *load, struct tfs_table_claim **claim, bool whole,
                           uint64_t *version, struct tfs_error *error)
{
    struct tfs_inference *inference = load->batch.inference;
    TFS_TRY(tfs_load_drain(load, whole, error));
    if (!whole && inference->survey->rows == 0)
        return 0;
    struct first_batch first = {load->batch.options, whole, .bare = tfs_table_retain(load->table)};
    int code = tfs_inference_conclude(inference, &first.schema, &first.stray_line, error);
    first.files = inference->files;
    inference->files = (tfs_surveyed_files){0};
    if (code == 0)
        code = tfs_spool_finish(&inference->spool, &first.bytes, error);
    if (code == 0)
        code = write_first(load, claim, &first, version, error);
    tfs_claim_destroy(*claim);
    *claim = NULL;
    free(first.files.items);
    tfs_content_destroy(first.bytes);
    tfs_schema_release(first.schema);
    tfs_table_release(first.bare);
    return code;
}
