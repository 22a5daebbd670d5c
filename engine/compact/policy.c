/* Scores every step by its benefit for each byte that it rewrites, and picks the best. */
#include "engine/compact/policy.h"

#include "column/past.h"

#include <float.h>

/* The least score worth a step, by urgency. */
static const double min_scores[] = {
    [TFS_WHILE_BUSY] = 1.5, [TFS_WHILE_IDLE] = 0.5, [TFS_ON_REQUEST] = DBL_MIN};

/* A score of 1.5 is reached when this share of a rowset is dead, when this share of its rows has a
 * redo update, or when it has this many small delta files of a kind. */
#define DEAD_SHARE 0.3
#define UPDATED_SHARE 0.15
#define SMALL_FILES 8.0
/* A rowset counts as scanned once scans have applied this many changes for each of its rows. */
#define APPLIED_SHARE 0.2

bool tfs_score_wins(double score, enum tfs_urgency urgency, const struct tfs_compaction *best)
{
    return score >= min_scores[urgency] && score > best->score;
}

static double score_of(double amount, double worthwhile)
{
    return amount / worthwhile * min_scores[TFS_WHILE_BUSY];
}

/* It assumes that a file's changes are spread evenly over its versions. */
static double expired_share(const struct tfs_delta_summary *deltas, uint64_t floor)
{
    if (floor < deltas->min_version)
        return 0;
    uint64_t span = deltas->max_version - deltas->min_version + 1;
    return (double)TFS_MIN(floor - deltas->min_version + 1, span) / (double)span;
}

static double score_purge(const struct tfs_rowset *rowset, uint64_t floor)
{
    double row_bytes = (double)tfs_parts_bytes(&rowset->parts[TFS_PART_BASE]) / rowset->rows;
    double dead_bytes = 0;
    for (size_t kind = TFS_PART_UNDO; kind <= TFS_PART_REDO; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            const struct tfs_part *part = &rowset->parts[kind].items[i];
            double bytes = kind == TFS_PART_UNDO
                               ? (double)tfs_block_place(part->block)->length
                               : (double)(part->deltas.changes - part->deltas.updates) * row_bytes;
            dead_bytes += bytes * expired_share(&part->deltas, floor);
        }
    }
    double cost = (double)tfs_rowset_bytes(rowset);
    return score_of(dead_bytes / TFS_MAX(cost, TFS_STEP_OVERHEAD_BYTES), DEAD_SHARE);
}

/* A rowset that a split has left in two tablets is always worth separating in an idle moment. */
static double score_separation(const struct tfs_rowset *rowset)
{
    double share = (double)rowset->foreign_rows / rowset->rows;
    return share == 0 ? 0 : min_scores[TFS_WHILE_IDLE] * (1 + share);
}

static double score_fold(const struct tfs_rowset *rowset)
{
    enum {
        CHEAP_ROWS = 4096
    }; /* fewer cost no less to fold */
    const tfs_parts *redo = &rowset->parts[TFS_PART_REDO];
    double updates = 0;
    double cell_bytes = 0;
    for (size_t i = 0; i < redo->count; i++) {
        updates += (double)redo->items[i].deltas.updates;
        cell_bytes += (double)redo->items[i].deltas.cell_bytes;
    }
    double share = updates / TFS_MAX(rowset->rows, (uint32_t)CHEAP_ROWS);
    return score_of(TFS_MAX(share, cell_bytes / (4.0 * TFS_ROWSET_BYTES)), UPDATED_SHARE);
}

/* Scans that keep applying a rowset's changes soon pay more than a fold would cost, so writers do
 * not then raise the bar. */
static enum tfs_urgency fold_urgency(const struct tfs_rowset *rowset, enum tfs_urgency urgency)
{
    bool is_scanned = (double)rowset->applied_changes >= APPLIED_SHARE * rowset->rows;
    return is_scanned && urgency == TFS_WHILE_BUSY ? TFS_WHILE_IDLE : urgency;
}

/* The longest run of small files. Only neighbours can be combined, as their order matters. */
static size_t find_small_run(const tfs_parts *files, size_t *first)
{
    enum {
        MAX_RUN_FILES = 32
    };
    size_t longest = 0;
    for (size_t i = 0, run = 0; i < files->count && longest < MAX_RUN_FILES; i++) {
        run = tfs_delta_weight(&files->items[i].deltas) < TFS_DELTA_FILE_BYTES / 2 ? run + 1 : 0;
        if (run > longest) {
            longest = run;
            *first = i + 1 - run;
        }
    }
    return longest;
}

static int propose(struct tfs_compaction step, struct tfs_rowset *input, enum tfs_urgency urgency,
                   struct tfs_compaction *best, struct tfs_error *error)
{
    if (!tfs_score_wins(step.score, urgency, best))
        return 0;
    tfs_compaction_destroy(best);
    *best = step;
    return tfs_rowsets_take(&best->inputs, tfs_rowset_retain(input), error);
}

static int consider_rowset(struct tfs_rowset *rowset, uint64_t floor, enum tfs_urgency urgency,
                           struct tfs_compaction *best, struct tfs_error *error)
{
    struct tfs_compaction purge = {.kind = TFS_COMPACT_MERGE, .score = score_purge(rowset, floor)};
    struct tfs_compaction fold = {.kind = TFS_COMPACT_FOLD, .score = score_fold(rowset)};
    purge.score = TFS_MAX(purge.score, score_separation(rowset));
    TFS_TRY(propose(purge, rowset, urgency, best, error));
    TFS_TRY(propose(fold, rowset, fold_urgency(rowset, urgency), best, error));
    for (enum tfs_part_kind kind = TFS_PART_UNDO; kind <= TFS_PART_REDO; kind++) {
        struct tfs_compaction combine = {.kind = TFS_COMPACT_COMBINE, .part_kind = kind};
        combine.part_count = find_small_run(&rowset->parts[kind], &combine.first_part);
        combine.score = score_of((double)combine.part_count, SMALL_FILES);
        if (combine.part_count > 1)
            TFS_TRY(propose(combine, rowset, urgency, best, error));
    }
    return 0;
}

static bool is_forgotten(const struct tfs_schema *schema, uint32_t column_id,
                         const struct tfs_horizon *horizon)
{
    if (tfs_schema_column(schema, column_id) != NULL)
        return false;
    for (size_t i = 0; i < schema->past.dropped_count; i++) {
        if (schema->past.dropped[i].id == column_id)
            return schema->past.dropped[i].dropped_in <= horizon->floor_schema_version;
    }
    return false;
}

/* A dropped column is dead once history has passed it. An old type is rewritten only on request. */
static double score_altered(const struct tfs_rowset *rowset, const struct tfs_schema *schema,
                            const struct tfs_horizon *horizon)
{
    const tfs_parts *base = &rowset->parts[TFS_PART_BASE];
    double dead_bytes = 0;
    bool retyped = false;
    for (size_t i = 0; schema->version > 1 && i < base->count; i++) {
        const struct tfs_column *column = tfs_schema_column(schema, base->items[i].column_id);
        if (is_forgotten(schema, base->items[i].column_id, horizon))
            dead_bytes += (double)tfs_block_place(base->items[i].block)->length;
        retyped |= column != NULL && rowset->schema_version < horizon->schema_version &&
                   !tfs_type_equal(tfs_column_type_in(column, rowset->schema_version),
                                   tfs_column_type_in(column, horizon->schema_version));
    }
    if (dead_bytes == 0)
        return retyped ? min_scores[TFS_ON_REQUEST] : 0;
    double cost = (double)tfs_rowset_bytes(rowset);
    return score_of(dead_bytes / TFS_MAX(cost, TFS_STEP_OVERHEAD_BYTES), DEAD_SHARE);
}

static bool has_expired_part(const struct tfs_rowset *rowset, const struct tfs_horizon *horizon)
{
    const tfs_parts *undo = &rowset->parts[TFS_PART_UNDO];
    for (size_t i = 0; i < undo->count; i++) {
        if (undo->items[i].deltas.max_version <= horizon->floor)
            return true;
    }
    return tfs_rowset_expired(rowset, horizon);
}

int tfs_compaction_choose(const struct tfs_layout *layout, const struct tfs_horizon *horizon,
                          enum tfs_urgency urgency, struct tfs_compaction *compaction,
                          struct tfs_error *error)
{
    const tfs_rowsets *rowsets = &layout->rowsets;
    for (size_t i = 0; i < rowsets->count; i++) {
        if (has_expired_part(rowsets->items[i], horizon))
            TFS_TRY(
                tfs_rowsets_take(&compaction->inputs, tfs_rowset_retain(rowsets->items[i]), error));
    }
    if (compaction->inputs.count > 0) {
        /* It rewrites nothing. */
        compaction->kind = TFS_COMPACT_EXPIRE;
        compaction->score = DBL_MAX;
        return 0;
    }
    for (size_t i = 0; i < rowsets->count; i++) {
        struct tfs_rowset *rowset = rowsets->items[i];
        if (rowset->retired != TFS_LATEST)
            continue;
        struct tfs_compaction rewrite = {.kind = TFS_COMPACT_MERGE,
                                         .score = score_altered(rowset, layout->schema, horizon)};
        TFS_TRY(propose(rewrite, rowset, urgency, compaction, error));
        TFS_TRY(consider_rowset(rowset, horizon->floor, urgency, compaction, error));
    }
    return tfs_choose_merge(layout, urgency, compaction, error);
}
