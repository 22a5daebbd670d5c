#include "unit/cluster/support/cells.h"

#include "support/unit.h"

#define BYTES(text)            \
    {                          \
        text, sizeof(text) - 1 \
    }

/* Some begin others, and "a1:" is bytewise below "a:". */
const struct tfs_slice cell_rows[CELL_ROWS] = {BYTES("k"),   BYTES("k\0"), BYTES("k\0\1"),
                                               BYTES("k:x"), BYTES("m"),   BYTES("\xff")};
const char *const cell_families[CELL_FAMILIES] = {"a", "a1", "b"};
const struct tfs_slice cell_columns[CELL_FAMILIES][CELL_QUALIFIERS] = {
    {BYTES("a:"), BYTES("a:\0"), BYTES("a:q:r")},
    {BYTES("a1:q"), BYTES("a1:q\1"), BYTES("a1:qq")},
    {BYTES("b:"), BYTES("b:x"), BYTES("b:\xff")},
};

static void remove_between(struct cell *cell, int64_t earliest, int64_t latest)
{
    size_t kept = 0;
    for (size_t i = 0; i < cell->count; i++) {
        if (cell->versions[i].timestamp < earliest || cell->versions[i].timestamp > latest)
            cell->versions[kept++] = cell->versions[i];
    }
    cell->count = kept;
}

static void put(struct cell *cell, struct cell_version version)
{
    remove_between(cell, version.timestamp, version.timestamp);
    assert_true(cell->count < CELL_MAX_VERSIONS);
    size_t i = cell->count++;
    for (; i > 0 && cell->versions[i - 1].timestamp < version.timestamp; i--)
        cell->versions[i] = cell->versions[i - 1];
    cell->versions[i] = version;
}

static void apply_delete(struct cells *cells, const struct cell_line *line)
{
    for (int family = 0; family < CELL_FAMILIES; family++) {
        for (int qualifier = 0; qualifier < CELL_QUALIFIERS; qualifier++) {
            if ((line->family == CELL_ANY || line->family == family) &&
                (line->qualifier == CELL_ANY || line->qualifier == qualifier))
                remove_between(&cells->at[line->row][family][qualifier],
                               line->has_timestamp ? line->timestamp : INT64_MIN,
                               line->has_timestamp || line->has_until ? line->timestamp
                                                                      : INT64_MAX);
        }
    }
}

void cells_apply(struct cells *cells, const struct cell_line *line, int64_t now_ms)
{
    if (line->operation == TFS_DELETE) {
        apply_delete(cells, line);
        return;
    }
    struct cell *cell = &cells->at[line->row][line->family][line->qualifier];
    struct cell_version version = {line->has_timestamp ? line->timestamp : now_ms, line->value};
    if (line->operation != TFS_UPSERT && cell->count > 0)
        version.timestamp = TFS_MAX(now_ms, cell->versions[0].timestamp);
    if (line->operation == TFS_INCREMENT && cell->count > 0)
        version.value += cell->versions[0].value;
    put(cell, version);
}

void cells_clear(struct cells *cells, int family)
{
    for (int row = 0; row < CELL_ROWS; row++)
        apply_delete(cells,
                     &(struct cell_line){.row = row, .family = family, .qualifier = CELL_ANY});
}

static void trim(struct cell *cell, struct tfs_retention keep, int64_t now_ms,
                 struct cell_losses *losses)
{
    for (; cell->count > keep.versions; cell->count--)
        losses->pushed_out++;
    int64_t earliest = now_ms / 1000 * 1000 - keep.ttl_us / 1000;
    while (keep.ttl_us != 0 && cell->count > 0 &&
           cell->versions[cell->count - 1].timestamp < earliest) {
        if (cell->count <= keep.min_versions) {
            losses->saved++;
            break;
        }
        losses->expired++;
        cell->count--;
    }
}

void cells_trim(struct cells *cells, int64_t now_ms, struct cell_losses *losses)
{
    for (int row = 0; row < CELL_ROWS; row++) {
        for (int family = 0; family < CELL_FAMILIES; family++) {
            for (int qualifier = 0; qualifier < CELL_QUALIFIERS; qualifier++)
                trim(&cells->at[row][family][qualifier], cells->keep[family], now_ms, losses);
        }
    }
}
