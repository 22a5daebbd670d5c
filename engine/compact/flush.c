#include "engine/compact/flush.h"

#include "engine/delta/deltamem.h"
#include "engine/rowset/builders.h"

#include <stdlib.h>

/* The row's last revision before the freeze, or NULL if it is carried, or nothing readable is left
 * of it. */
static const struct tfs_revision *flushed_revision(const struct tfs_flush *flush,
                                                   const struct tfs_memrow *row)
{
    const struct tfs_revision *revision = tfs_revision_at_freeze(row->newest);
    bool gone = revision->kind == TFS_CHANGE_DELETE && revision->version <= flush->floor;
    return gone || tfs_carry_has(&flush->carry, row->key) ? NULL : revision;
}

static int write_undo(struct tfs_builder *builder, const struct tfs_revision *revision,
                      struct tfs_buffer *scratch, struct tfs_error *error)
{
    for (; revision != NULL && revision->version > builder->born; revision = revision->older) {
        enum tfs_change_kind kind = TFS_CHANGE_DELETE;
        struct tfs_slice cells = {0};
        if (revision->kind != TFS_CHANGE_INSERT) {
            cells = revision->older->cells;
            TFS_TRY(tfs_builder_complete(builder, &cells, error));
        }
        if (revision->kind == TFS_CHANGE_DELETE) {
            kind = TFS_CHANGE_INSERT;
        } else if (revision->kind == TFS_CHANGE_UPDATE) {
            scratch->size = 0;
            tfs_cells_subtract(scratch, cells, revision->cells);
            TFS_TRY(tfs_buffer_check(scratch, error));
            kind = TFS_CHANGE_UPDATE;
            cells = tfs_buffer_slice(scratch);
        }
        TFS_TRY(tfs_builder_undo(builder, revision->version, kind, cells, error));
    }
    return 0;
}

static int write_rows(struct tfs_builders *builders, struct tfs_memstore *rows,
                      const struct tfs_flush *flush, struct tfs_buffer *scratch,
                      struct tfs_error *error)
{
    struct tfs_memcursor cursor = {.store = rows};
    for (const struct tfs_memrow *row; (row = tfs_memcursor_next(&cursor)) != NULL;) {
        const struct tfs_revision *base = flushed_revision(flush, row);
        if (base == NULL)
            continue;
        struct tfs_builder *builder = NULL;
        const struct tfs_revision *last = base->kind == TFS_CHANGE_DELETE ? base->older : base;
        TFS_TRY(tfs_builders_pick(builders, row->key, last->cells.size, &builder, error));
        if (base->kind == TFS_CHANGE_DELETE) {
            TFS_TRY(tfs_builder_deleted(builder, base->version, error));
            base = base->older;
        }
        TFS_TRY(write_undo(builder, base, scratch, error));
        TFS_TRY(tfs_builder_add_cells(builder, row->key, base->cells, error));
    }
    return 0;
}

static int flush_memrowset(struct tfs_site *site, const struct tfs_layout *layout,
                           const struct tfs_schema *schema, struct tfs_flush *flush,
                           struct tfs_error *error)
{
    struct tfs_memstore *rows = layout->rows[TFS_FROZEN];
    uint64_t oldest = tfs_memstore_stat(rows).oldest_version;
    struct tfs_builders builders = {
        .site = site, .schema = schema, .born = TFS_MAX(oldest, flush->floor)};
    struct tfs_buffer scratch = {0};
    int code = write_rows(&builders, rows, flush, &scratch, error);
    if (code == 0)
        code = tfs_builders_finish(&builders, &flush->fresh, error);
    tfs_buffer_destroy(&scratch);
    tfs_builders_close(&builders);
    return code;
}

static int write_change(void *writer, const struct tfs_change *change, struct tfs_error *error)
{
    return tfs_delta_write(writer, change, error);
}

static int flush_deltamem(struct tfs_site *site, const struct tfs_layout *layout,
                          const struct tfs_rowset *rowset, struct tfs_flush *flush,
                          struct tfs_error *error)
{
    struct tfs_delta_writer writer = {.site = site,
                                      .rowset_id = rowset->id,
                                      .kind = TFS_PART_REDO,
                                      .compression = tfs_delta_compression(layout->schema)};
    int code =
        tfs_deltamem_replay(layout->deltas[TFS_FROZEN], rowset, write_change, &writer, error);
    if (code == 0)
        code = tfs_delta_writer_amend(&writer, rowset, &flush->amended, error);
    tfs_delta_writer_close(&writer);
    return code;
}

int tfs_flush_write(struct tfs_site *site, const struct tfs_layout *layout,
                    const struct tfs_schema *schema, uint64_t floor, struct tfs_flush *flush,
                    struct tfs_error *error)
{
    flush->floor = floor;
    TFS_TRY(flush_memrowset(site, layout, schema, flush, error));
    for (size_t i = 0; i < layout->rowsets.count; i++)
        TFS_TRY(flush_deltamem(site, layout, layout->rowsets.items[i], flush, error));
    return 0;
}

struct destination {
    struct tfs_memstore *deltas;
    uint64_t rowset_id;
};

static int move_change(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    const struct destination *to = context;
    struct tfs_delta_key key = tfs_delta_key(to->rowset_id, change->row);
    return tfs_memstore_put(to->deltas, tfs_delta_key_slice(&key), change->version, change->kind,
                            change->cells, error);
}

/* A frozen MemRowSet takes no new key, so this walk numbers the rows as the first did. `numbered`
 * counts them for each fresh rowset. */
static int move_late_changes(const struct tfs_flush *flush, struct tfs_layout *layout,
                             uint32_t *numbered, struct tfs_error *error)
{
    struct tfs_rowset *const *fresh = flush->fresh.items;
    struct tfs_memcursor cursor = {.store = layout->rows[TFS_FROZEN]};
    for (const struct tfs_memrow *found; (found = tfs_memcursor_next(&cursor)) != NULL;) {
        const struct tfs_revision *base = flushed_revision(flush, found);
        if (base == NULL)
            continue;
        size_t i = 0;
        while (numbered[i] == fresh[i]->rows ||
               !tfs_keys_share_store(layout->schema, fresh[i]->min_key, found->key))
            i++;
        uint32_t row = numbered[i]++;
        if (base == found->newest)
            continue;
        struct destination to = {layout->deltas[TFS_ACTIVE], fresh[i]->id};
        TFS_TRY(tfs_revisions_replay(found->newest, base, row, move_change, &to, error));
    }
    return 0;
}

int tfs_flush_publish(const struct tfs_flush *flush, struct tfs_layout *layout,
                      struct tfs_error *error)
{
    uint32_t *numbered = calloc(flush->fresh.count + 1, sizeof *numbered);
    int code =
        numbered != NULL ? move_late_changes(flush, layout, numbered, error) : tfs_no_memory(error);
    free(numbered);
    TFS_TRY(code);
    TFS_TRY(tfs_carry_publish(&flush->carry, layout, error));
    tfs_layout_drop_frozen(layout);
    TFS_TRY(tfs_layout_put(layout, &flush->fresh, error));
    return tfs_layout_put(layout, &flush->amended, error);
}

void tfs_flush_destroy(struct tfs_flush *flush)
{
    tfs_buffer_destroy(&flush->carry.rows);
    tfs_rowsets_destroy(&flush->fresh);
    tfs_rowsets_destroy(&flush->amended);
}
