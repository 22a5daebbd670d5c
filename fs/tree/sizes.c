/* The size of a file that is not open. Some programs read only as many bytes as stat gave them, so
 * it is exact where that is cheap, and otherwise errs high, which those report as an error. */
#include "fs/tree/kinds.h"

#include "column/family.h"
#include "fs/read/follow.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The reports on a table with less than this are made for a stat. Its rows are never scanned. */
#define SMALL_TABLE_BYTES (4 * TFS_MIB)

enum {
    GUESSED_FIELD_BYTES = 8,
    GUESSED_SMALL_BYTES = 1024,
    TEXT_BYTES_A_PACKED_BYTE = 4, /* as in \xNN */
    MAX_ENCODED_BYTES_A_BYTE = 4, /* as in UTF-32 */
    OP_AND_ROW_BYTES = 64,        /* the fields _op and _row, with their names */
    RESPELLING_BYTES = 3          /* what with/ may add to a field: quotes and an apostrophe */
};

uint64_t tfs_size_by_opening(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    struct tfs_content *content = NULL;
    struct tfs_error ignored;
    uint64_t version = 0;
    if (tfs_site_open(site, &content, &version, &ignored) != 0)
        return tfs_guess_small(site, table);
    uint64_t size = content->size;
    tfs_content_destroy(content);
    return size;
}

uint64_t tfs_size_of_errors(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    (void)table;
    return tfs_refusals_print(site->fs->refusals, site->entry.table_id, NULL);
}

uint64_t tfs_size_as_listed(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    (void)table;
    return site->entry.bytes;
}

static uint64_t share_of(const struct tfs_tree_site *site, uint64_t whole)
{
    return site->entry.tablet_id == 0 ? whole : whole / TFS_MAX(site->table->tablet_count, 1);
}

uint64_t tfs_guess_csv(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    if (site->table->schema == NULL)
        return tfs_view_is_read_only(&site->entry.view);
    uint64_t rows = site->entry.rowset_id != 0 ? site->entry.rows : share_of(site, table->rows);
    if (site->entry.view.steps & TFS_STEP_LIMIT)
        rows = TFS_MIN(rows, site->entry.view.limit);
    return (rows + 1) * site->table->schema->visible_count * GUESSED_FIELD_BYTES;
}

uint64_t tfs_guess_parquet(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    return share_of(site, table->stored_bytes) + GUESSED_SMALL_BYTES;
}

uint64_t tfs_guess_small(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    (void)site;
    (void)table;
    return GUESSED_SMALL_BYTES;
}

static bool is_text_of_rows(const struct tfs_tree_entry *entry)
{
    return entry->kind->estimate == tfs_guess_csv;
}

/* True if the table's version and revision decide the file's bytes. */
static bool follows_version(const struct tfs_tree_site *site)
{
    return is_text_of_rows(&site->entry) && site->entry.rowset_id == 0 &&
           site->table->schema != NULL && !tfs_schema_expires(site->table->schema);
}

/* `context` is the size, or NULL if the caller only asks. */
static int load_size(void *context, struct tfs_cache_value *value, struct tfs_error *error)
{
    if (context == NULL)
        return tfs_fail(error, ENOENT, "the size is not known");
    uint64_t *size = malloc(sizeof *size);
    if (size == NULL)
        return tfs_no_memory(error);
    *size = *(uint64_t *)context;
    *value = (struct tfs_cache_value){size, sizeof *size, free};
    return 0;
}

static bool look_up_size(const struct tfs_tree_site *site, uint64_t version, uint64_t *learnt,
                         uint64_t *out)
{
    struct tfs_cache_key key = {TFS_CACHE_FILE_SIZE, site->entry.serial + site->table->revision,
                                version};
    struct tfs_cache_entry *entry = NULL;
    struct tfs_error unknown;
    if (!follows_version(site) ||
        tfs_cache_get(site->fs->runtime->cache, key, load_size, learnt, &entry, &unknown) != 0)
        return false;
    *out = *(const uint64_t *)tfs_cache_data(entry);
    tfs_cache_release(entry);
    return true;
}

void tfs_site_remember_size(const struct tfs_tree_site *site, uint64_t version, uint64_t size)
{
    look_up_size(site, version, &size, &size);
}

/* Exact for the plain CSV of rows that have not changed since they were stored. */
static uint64_t bound_text(const struct tfs_tree_site *site, const struct tfs_text_size *size)
{
    const struct tfs_schema *schema = site->table->schema;
    const struct tfs_view *view = &site->entry.view;
    uint64_t header_bytes = 0;
    for (size_t i = 0; i < schema->visible_count; i++) {
        const char *name = schema->columns[i].name;
        header_bytes +=
            (strpbrk(name, ",\"\r\n") != NULL ? 2 * strlen(name) + 2 : strlen(name)) + 1;
    }
    uint64_t field_bytes = view->syntax == TFS_SYNTAX_JSONL ? strlen("\"\":null")
                           : view->syntax == TFS_SYNTAX_TSV ? strlen("\\N")
                                                            : 0;
    if (view->steps & TFS_STEP_WITH)
        field_bytes += RESPELLING_BYTES + strlen(view->with.null_text);
    uint64_t row_bytes = schema->visible_count * (field_bytes + 1) - 1;
    row_bytes += view->syntax == TFS_SYNTAX_JSONL ? header_bytes + strlen("{}") : 0;
    row_bytes += view->since != 0 || view->with.rowid ? OP_AND_ROW_BYTES : 0;

    uint64_t bytes = size->csv_bytes + size->packed_bytes * TEXT_BYTES_A_PACKED_BYTE;
    bytes += view->syntax != TFS_SYNTAX_CSV ? bytes / 4 : 0; /* \xNN becomes \\xNN */
    bytes += header_bytes + size->rows * row_bytes;
    return view->with.encoding[0] != '\0' ? bytes * MAX_ENCODED_BYTES_A_BYTE : bytes;
}

static uint64_t bound_size(const struct tfs_tree_site *site, const struct tfs_text_size *size,
                           uint64_t guess)
{
    const struct tfs_tree_entry *entry = &site->entry;
    if (tfs_entry_is_parquet(entry))
        return TFS_MAX(guess, size->stored_bytes + size->packed_bytes + GUESSED_SMALL_BYTES);
    if (entry->kind->selection == tfs_open_count)
        return TFS_MAX(guess, (uint64_t)snprintf(NULL, 0, "%" PRIu64 "\n", size->rows));
    if (entry->rowset_id != 0 && is_text_of_rows(entry))
        return TFS_MIN(2 * entry->rows, size->rows) *
               (bound_text(site, size) / TFS_MAX(size->rows, 1) + 1);
    if (is_text_of_rows(entry) || entry->view.since != 0)
        return bound_text(site, size);
    bool is_memrowset = entry->tablet_id != 0 && entry->kind->storage == NULL;
    return guess + (is_memrowset ? size->packed_bytes * TEXT_BYTES_A_PACKED_BYTE : 0);
}

/* As it begins: its header. */
static uint64_t size_of_follow(const struct tfs_tree_site *site, uint64_t guess)
{
    struct tfs_follow *follow = NULL;
    struct tfs_error ignored;
    uint64_t size = 0;
    bool known = tfs_follow_open(site->fs->client, site->table, site->caller->user, &follow,
                                 &ignored) == 0 &&
                 tfs_follow_size(follow, &size, &ignored) == 0;
    tfs_follow_destroy(follow);
    return known ? size : guess;
}

static bool is_report(const struct tfs_kind *kind)
{
    return kind->storage != NULL || kind->selection == tfs_open_commits ||
           kind->selection == tfs_open_version || kind->selection == tfs_open_schema;
}

static uint64_t measure(const struct tfs_tree_site *site, uint64_t guess)
{
    const struct tfs_tree_entry *entry = &site->entry;
    struct tfs_text_size size;
    struct tfs_error ignored;
    bool with_past = (entry->view.steps & (TFS_STEP_AT | TFS_STEP_SINCE)) != 0 ||
                     entry->kind->selection == tfs_open_commits;
    if (tfs_client_text_size(site->fs->client, site->table, entry->tablet_id, with_past, &size,
                             &ignored) != 0)
        return guess;
    bool is_cheap = !size.may_wait && size.csv_bytes + size.packed_bytes <= SMALL_TABLE_BYTES;
    if (is_cheap && (entry->kind->flags & TFS_KIND_GROWING))
        return size_of_follow(site, guess);
    if (is_cheap && is_report(entry->kind))
        return tfs_size_by_opening(site, NULL);
    return bound_size(site, &size, guess);
}

static bool is_estimated(const struct tfs_tree_entry *entry)
{
    const struct tfs_kind *kind = entry->kind;
    if (kind->estimate == NULL || kind->estimate == tfs_size_by_opening ||
        kind->estimate == tfs_size_of_errors || kind->estimate == tfs_size_as_listed)
        return false;
    bool is_fact = kind->selection == tfs_open_version || kind->selection == tfs_open_schema;
    return !is_fact || (entry->view.steps & TFS_STEP_AT) != 0;
}

bool tfs_site_size_parquet(const struct tfs_tree_site *site, struct stat *stat)
{
    struct tfs_parquet_reader reader = tfs_site_parquet_reader(site);
    struct tfs_error ignored;
    bool insists = tfs_entry_is_parquet(&site->entry) &&
                   tfs_site_authorise(site, R_OK, &ignored) == 0 &&
                   tfs_parquet_reader_insists(&reader, site->table->id);
    if (insists)
        stat->st_size = (off_t)tfs_size_by_opening(site, NULL);
    return insists;
}

void tfs_site_refine_size(const struct tfs_tree_site *site, struct stat *stat)
{
    struct tfs_error ignored;
    /* The size of a view would tell of its rows. */
    if (site->table == NULL || site->table->schema == NULL || stat->st_nlink == 0 ||
        !is_estimated(&site->entry) || tfs_site_authorise(site, R_OK, &ignored) != 0 ||
        tfs_site_size_parquet(site, stat))
        return;
    uint64_t version =
        (uint64_t)(stat->st_mtim.tv_sec * TFS_SECOND_US + stat->st_mtim.tv_nsec / 1000);
    uint64_t size = 0;
    if (tfs_entry_is_row_file(&site->entry))
        size = tfs_size_by_opening(site, NULL);
    else if (!look_up_size(site, version, NULL, &size))
        size = measure(site, (uint64_t)stat->st_size);
    stat->st_size = (off_t)size;
}
