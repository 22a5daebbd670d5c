#include "cluster/client/cells.h"
#include "column/wide.h"
#include "unit/cluster/support/cells_run.h"
#include "unit/cluster/support/draw.h"

#include <inttypes.h>
#include <stdio.h>

static struct {
    const char *kind;
    uint64_t count;
} notes[64];

static uint64_t *count_of(const char *kind)
{
    size_t i = 0;
    while (notes[i].kind != NULL && strcmp(notes[i].kind, kind) != 0)
        assert_true(++i < TFS_COUNT(notes));
    notes[i].kind = kind;
    return &notes[i].count;
}

void cell_note(const char *kind, uint64_t count)
{
    *count_of(kind) += count;
}

uint64_t cell_noted(const char *kind)
{
    return *count_of(kind);
}

void cell_run_trim(struct cell_run *run)
{
    struct cell_losses losses = {0};
    cells_trim(&run->cells, run->now_ms, &losses);
    cell_note("pushed out", losses.pushed_out);
    cell_note("expired", losses.expired);
    cell_note("saved by MIN_VERSIONS", losses.saved);
}

void cell_run_record(struct cell_run *run)
{
    cell_run_trim(run);
    run->commits[run->commit_count++] =
        (struct cell_commit){rig_version(run->rig), run->rig->table->schema->version, run->cells};
}

static bool clock_is_back(const struct cell_run *run)
{
    return run->rig->machine->wall_us / 1000 < run->now_ms;
}

static int64_t draw_timestamp(struct cell_run *run, const struct cell *cell)
{
    if (cell->count > 0 && draw_one_in(&run->seed, 3)) {
        cell_note("equal timestamp", 1);
        return cell->versions[unit_below(&run->seed, cell->count)].timestamp;
    }
    if (draw_one_in(&run->seed, 25))
        return draw_one_in(&run->seed, 2) ? INT64_MIN : INT64_MAX;
    return (run->now_ms / 4000 + 2 - (int64_t)unit_below(&run->seed, 10)) * 4000;
}

static struct cell_line draw_line(struct cell_run *run, enum tfs_operation operation)
{
    static const char *const deletes[3][3] = {
        {"delete row", "delete row at", "delete row until"},
        {"delete family", "delete family at", "delete family until"},
        {"delete cell", "delete cell at", "delete cell until"}};
    uint64_t *seed = &run->seed;
    struct cell_line line = {.operation = operation,
                             .row = (int)draw_size(seed, CELL_ROWS) - 1,
                             .qualifier = (int)draw_size(seed, CELL_QUALIFIERS) - 1,
                             .value = (int64_t)unit_below(seed, 9) - 2};
    do
        line.family = (int)unit_below(seed, CELL_FAMILIES);
    while (run->cells.keep[line.family].versions == 0);
    line.timestamp = draw_timestamp(run, &run->cells.at[line.row][line.family][line.qualifier]);
    if (operation == TFS_UPSERT)
        line.has_timestamp = clock_is_back(run) || !draw_one_in(seed, 6);
    if (operation != TFS_DELETE)
        return line;
    size_t scope = draw_one_in(seed, 2) ? 2 : unit_below(seed, 2);
    size_t versions = draw_one_in(seed, 2) ? 1 : unit_below(seed, 3);
    line.family = scope == 0 ? CELL_ANY : line.family;
    line.qualifier = scope < 2 ? CELL_ANY : line.qualifier;
    line.has_timestamp = versions == 1;
    line.has_until = versions == 2;
    cell_note(deletes[scope][versions], 1);
    return line;
}

static void set(struct tfs_batch *piece, size_t position, union tfs_value value)
{
    tfs_vector_put(&piece->vectors[position], piece->rows, (struct tfs_datum){value, TFS_SET});
}

static union tfs_value kept(struct tfs_arena *arena, struct tfs_slice bytes)
{
    assert_true(tfs_arena_keep(arena, &bytes));
    return (union tfs_value){.bytes = bytes};
}

static union tfs_value decimal(struct tfs_arena *arena, int64_t number)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, number);
    return kept(arena, tfs_slice_of(text));
}

static void add_line(struct tfs_batch *piece, const struct cell_line *line)
{
    set(piece, TFS_WIDE_ROW, kept(&piece->arena, cell_rows[line->row]));
    if (line->family != CELL_ANY)
        set(piece, TFS_WIDE_COLUMN,
            kept(&piece->arena, line->qualifier == CELL_ANY
                                    ? tfs_slice_of(cell_families[line->family])
                                    : cell_columns[line->family][line->qualifier]));
    if (line->has_timestamp || line->has_until)
        set(piece, line->has_until ? TFS_WIDE_UNTIL : TFS_WIDE_TIMESTAMP,
            (union tfs_value){.integer = line->timestamp});
    if (line->operation != TFS_DELETE)
        set(piece, TFS_WIDE_VALUE, decimal(&piece->arena, line->value));
    piece->operations[piece->rows++] = line->operation;
}

static void commit_in_bulk(struct cell_run *run, struct tfs_batch *piece,
                           struct tfs_write_options options, enum tfs_operation operation)
{
    const struct tfs_schema *schema = run->rig->table->schema;
    struct tfs_error error;
    struct tfs_shares shares = {0};
    uint64_t others = 0;
    uint64_t version = 0;
    OK(tfs_piece_prepare_cells(schema, &options, (uint64_t)run->now_ms * 1000, piece, &error));
    tfs_piece_stamp(schema, &others, piece);
    struct rig_cut cut = {draw_size(&run->seed, piece->rows), draw_one_in(&run->seed, 2)};
    OK(rig_stage(run->rig, piece, options, cut, &shares, &error));
    OK(tfs_shares_commit(&shares, operation, piece->rows, &version, &error));
    tfs_shares_destroy(&shares);
    tfs_batch_destroy(piece);
}

static void check_and_put(struct cell_run *run)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    struct cell_line line = draw_line(run, TFS_UPDATE);
    struct cell_line tested = draw_one_in(&run->seed, 2) ? line : draw_line(run, TFS_UPDATE);
    const struct cell *cell = &run->cells.at[line.row][tested.family][tested.qualifier];
    bool absent = draw_one_in(&run->seed, 3);
    int64_t guess = cell->count > 0 ? cell->versions[unit_below(&run->seed, cell->count)].value : 0;
    union tfs_value values[] = {decimal(&arena, guess),
                                kept(&arena, cell_columns[tested.family][tested.qualifier])};
    struct tfs_predicate tests[] = {
        {TFS_WIDE_ID(TFS_WIDE_VALUE),
         {.kind = TFS_BINARY},
         absent ? TFS_IS_NULL : TFS_EQUAL,
         !absent,
         &values[0]},
        {TFS_WIDE_ID(TFS_WIDE_COLUMN), {.kind = TFS_BINARY}, TFS_EQUAL, 1, &values[1]}};
    bool own = tested.family == line.family && tested.qualifier == line.qualifier;
    bool met = absent ? cell->count == 0 : cell->count > 0 && cell->versions[0].value == guess;
    struct tfs_batch *piece = rig_piece(run->rig, 1);
    add_line(piece, &line);
    uint64_t version = 0;
    struct tfs_write_options options = {.filter = {tests, own ? 1 : 2}};
    assert_int_equal(rig_commit(run->rig, piece, options, &version, &error), met ? 0 : ECANCELED);
    cell_note(met ? "check-and-put" : "check-and-put refused", 1);
    if (met) {
        cells_apply(&run->cells, &line, run->now_ms);
        cell_run_record(run);
    }
    tfs_arena_destroy(&arena);
}

void cell_run_write(struct cell_run *run)
{
    static const enum tfs_operation kinds[] = {TFS_UPDATE, TFS_INCREMENT, TFS_DELETE, TFS_MIXED,
                                               TFS_MIXED,  TFS_UPSERT,    TFS_UPSERT, TFS_UPSERT};
    uint64_t *seed = &run->seed;
    size_t first = clock_is_back(run) ? 2 : 0;
    enum tfs_operation kind = kinds[first + unit_below(seed, TFS_COUNT(kinds) - first)];
    if (kind == TFS_UPDATE) {
        check_and_put(run);
        return;
    }
    struct tfs_write_options options = {.replace = kind == TFS_UPSERT && draw_one_in(seed, 12)};
    if (options.replace)
        cells_clear(&run->cells, CELL_ANY);
    size_t count = kind == TFS_DELETE ? draw_size(seed, 4) : 1 + unit_below(seed, CELL_MAX_LINES);
    struct tfs_batch *piece = rig_piece(run->rig, count);
    while (piece->rows < count) {
        enum tfs_operation drawn = draw_one_in(seed, 4) ? TFS_DELETE : TFS_UPSERT;
        struct cell_line line = draw_line(run, kind == TFS_MIXED ? drawn : kind);
        add_line(piece, &line);
        cells_apply(&run->cells, &line, run->now_ms);
    }
    struct tfs_error error;
    uint64_t version = 0;
    bool bulk = draw_one_in(seed, 3);
    if (bulk)
        commit_in_bulk(run, piece, options, kind);
    else
        OK(rig_commit(run->rig, piece, options, &version, &error));
    cell_note(bulk ? "bulk batch" : "small batch", 1);
    cell_note("replace", options.replace);
    cell_note("increment", kind == TFS_INCREMENT);
    cell_run_record(run);
}
