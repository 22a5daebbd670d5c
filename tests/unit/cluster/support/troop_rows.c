/* What a troop is sent, and what it must then hold. */
#include "unit/cluster/support/troop.h"

#include "base/frame.h"
#include "column/key.h"
#include "engine/bulk/piece.h"
#include "engine/scan/scan.h"
#include "engine/store/edit.h"

#include <inttypes.h>

static struct tfs_datum draw_note(struct troop *troop, struct tfs_batch *rows, size_t bytes)
{
    char *note = tfs_arena_bytes(&rows->arena, bytes);
    if (note == NULL)
        abort();
    for (size_t i = 0; i < bytes; i++)
        note[i] = (char)('0' + unit_below(&troop->seed, 64));
    return (struct tfs_datum){.value.bytes = {note, bytes}};
}

static struct tfs_batch *make_rows(struct troop *troop, struct troop_lines lines)
{
    const struct tfs_datum absent = {.state = TFS_ABSENT};
    struct tfs_error error;
    struct tfs_batch *rows;
    OK(tfs_batch_create(troop->schema->columns, 3, lines.count,
                        TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &rows, &error));
    for (; rows->rows < lines.count; rows->rows++) {
        size_t row = rows->rows;
        struct tfs_datum n = {.value.integer = lines.n};
        rows->operations[row] = (uint8_t)lines.operation;
        rows->lines[row] = row + 1;
        rows->vectors[0].integers[row] = lines.first + (int64_t)row;
        tfs_vector_put(&rows->vectors[1], row, lines.operation == TFS_DELETE ? absent : n);
        tfs_vector_put(&rows->vectors[2], row,
                       lines.operation > TFS_UPSERT ? absent
                                                    : draw_note(troop, rows, lines.note_bytes + 1));
    }
    OK(tfs_keys_encode(troop->schema, rows, &error));
    return rows;
}

static void add_group(struct troop *troop, struct troop_batch *batch, size_t start, size_t count)
{
    struct tfs_error error;
    struct tfs_row_ref refs[TROOP_IDS];
    for (size_t i = 0; i < count; i++)
        refs[i] = (struct tfs_row_ref){0, (uint32_t)(start + i)};
    const struct tfs_batch *rows = batch->rows;
    struct tfs_sorted_group group = {start, &rows, refs, count};
    struct tfs_rowset_image image = {0};
    enum tfs_operation operation;
    OK(tfs_group_encode(troop->schema, &group, false, &image, &operation, &error));
    for (size_t i = 0; i < tfs_image_piece_count(&image); i++) {
        struct tfs_buffer piece = {0};
        tfs_image_piece_encode(&piece, &image, start, operation, i);
        OK(TFS_PUSH(&batch->pieces, piece, &error));
    }
    tfs_rowset_image_destroy(&image);
}

struct troop_batch troop_batch(struct troop *troop, struct troop_lines lines)
{
    struct troop_batch batch = {lines, .rows = make_rows(troop, lines)};
    if (lines.bulk) {
        add_group(troop, &batch, 0, lines.count / 2);
        add_group(troop, &batch, lines.count / 2, lines.count - lines.count / 2);
    }
    batch.command = (struct tfs_command){
        .kind = lines.bulk ? TFS_COMMAND_COMMIT : TFS_COMMAND_WRITE,
        .batch_id = {++troop->batches, 1},
        .decider = lines.prepares ? TROOP_OTHER_TABLET : 0,
        .epoch = 1,
        .schema_version = troop->schema->version,
        .since = troop->version,
        .replace = lines.replace,
        .operation = lines.operation,
        .lines = lines.count,
        .pieces = batch.pieces.count,
    };
    return batch;
}

void troop_batch_destroy(struct troop_batch *batch)
{
    for (size_t i = 0; i < batch->pieces.count; i++)
        tfs_buffer_destroy(&batch->pieces.items[i]);
    free(batch->pieces.items);
    tfs_batch_destroy(batch->rows);
}

int troop_stage(struct troop *troop, const struct troop_batch *batch, size_t piece)
{
    struct tfs_error error;
    for (int64_t start_us = troop_now_us(troop);; troop_pause(troop, start_us)) {
        int code = tfs_replica_stage(troop_leader(troop)->replica, batch->command.batch_id,
                                     tfs_buffer_slice(&batch->pieces.items[piece]), TFS_NO_DEADLINE,
                                     &error);
        if (code == 0 || tfs_is_refusal(code))
            return code;
    }
}

static int attempt(struct tfs_replica *replica, struct tfs_command command,
                   const struct tfs_batch *rows, struct tfs_verdict *verdict)
{
    struct tfs_error error;
    TFS_TRY(tfs_replica_leads(replica, &command.term, &error));
    bool checks = command.kind == TFS_COMMAND_COMMIT &&
                  !tfs_tablet_recall(replica->tablet, command.batch_id, command.since, verdict);
    int code = checks ? tfs_tablet_prepare(replica->tablet, &command, &error) : 0;
    if (code == 0) {
        code = tfs_replica_propose(replica, &command, rows, TFS_NO_DEADLINE, verdict, &error);
        if (checks)
            tfs_tablet_end_prepare(replica->tablet, command.batch_id);
    }
    if (!tfs_is_refusal(code))
        return code;
    *verdict = (struct tfs_verdict){.refusal = error};
    return 0;
}

struct tfs_verdict troop_propose(struct troop *troop, struct tfs_command command,
                                 const struct tfs_batch *rows)
{
    struct tfs_verdict verdict;
    for (int64_t start_us = troop_now_us(troop);; troop_pause(troop, start_us)) {
        if (attempt(troop_leader(troop)->replica, command, rows, &verdict) == 0)
            return verdict;
    }
}

void troop_stage_each(struct troop *troop, const struct troop_batch *batch, size_t first,
                      size_t step)
{
    for (size_t i = first; i < batch->pieces.count; i += step)
        assert_int_equal(troop_stage(troop, batch, i), 0);
}

struct tfs_verdict troop_tell(struct troop *troop, enum tfs_command_kind kind,
                              const struct troop_batch *batch, uint64_t version)
{
    return troop_propose(
        troop, (struct tfs_command){kind, batch->command.batch_id, .version = version}, NULL);
}

struct tfs_verdict troop_send(struct troop *troop, const struct troop_batch *batch)
{
    return troop_propose(troop, batch->command, batch->lines.bulk ? NULL : batch->rows);
}

int troop_predict(const struct troop *troop, struct troop_lines lines)
{
    for (size_t i = 0; i < lines.count; i++) {
        bool exists = !lines.replace && troop->rows.n[lines.first + (int64_t)i] != 0;
        if (lines.operation == (exists ? TFS_INSERT : TFS_UPDATE))
            return exists ? EEXIST : ENOKEY;
    }
    return 0;
}

void troop_record(struct troop *troop, struct troop_lines lines, uint64_t version)
{
    assert_true(version > troop->version);
    troop->version = version;
    if (lines.replace)
        troop->rows = (struct troop_rows){0};
    for (int64_t *n = &troop->rows.n[lines.first]; lines.count-- > 0; n++) {
        int64_t base = lines.operation == TFS_INCREMENT ? *n : 0;
        *n = lines.operation == TFS_DELETE ? 0 : base + lines.n;
    }
}

void troop_write(struct troop *troop, struct troop_lines lines)
{
    struct troop_batch batch = troop_batch(troop, lines);
    for (size_t i = 0; i < batch.pieces.count; i++)
        assert_int_equal(troop_stage(troop, &batch, i), 0);
    struct tfs_verdict verdict = troop_send(troop, &batch);
    if (verdict.refusal.code != 0)
        fail_msg("%s", verdict.refusal.message);
    troop_record(troop, lines, verdict.version);
    troop_batch_destroy(&batch);
}

uint32_t troop_expect_at(struct troop *troop, struct member *member, uint64_t version,
                         const struct troop_rows *rows)
{
    struct tfs_error error;
    const struct tfs_column *columns = troop->schema->columns;
    uint32_t ids[] = {columns[0].id, columns[1].id, columns[2].id};
    struct tfs_scan_spec spec = {version, .column_ids = ids, .column_count = TFS_COUNT(ids)};
    struct tfs_layout *layout = tfs_tablet_layout(member->replica->tablet);
    struct tfs_source *source;
    OK(tfs_scan_open(layout, &spec, &source, &error));
    struct troop_rows found = {0};
    uint32_t crc = 0;
    for (const struct tfs_batch *batch;;) {
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            break;
        for (size_t row = 0; row < batch->rows; row++) {
            int64_t id = batch->vectors[0].integers[row];
            assert_int_equal(found.n[id], 0);
            found.n[id] = batch->vectors[1].integers[row];
            struct tfs_slice note = batch->vectors[2].bytes[row];
            crc = note.size > 0 ? tfs_crc32(crc, note.data, note.size) : crc;
        }
    }
    tfs_source_destroy(source);
    tfs_layout_release(layout);
    for (size_t id = 0; id < TROOP_IDS; id++) {
        if (found.n[id] != rows->n[id])
            fail_msg("server %" PRIu64 " has %" PRId64 " for id %zu, and not %" PRId64, member->id,
                     found.n[id], id, rows->n[id]);
    }
    return crc;
}

void troop_expect(struct troop *troop)
{
    uint64_t count = 0;
    for (size_t id = 0; id < TROOP_IDS; id++)
        count += troop->rows.n[id] != 0;
    struct member *leader = troop_leader(troop);
    uint32_t crc = troop_expect_at(troop, leader, troop->version, &troop->rows);
    for (size_t i = 0; i < troop->count; i++) {
        struct member *member = &troop->members[i];
        if (member->replica == NULL)
            continue;
        for (int64_t start_us = troop_now_us(troop);
             tfs_tablet_settled_version(member->replica->tablet) < troop->version;)
            troop_pause(troop, start_us);
        struct tfs_tablet_stat stat = tfs_tablet_stat(member->replica->tablet);
        assert_int_equal(stat.version, troop->version);
        assert_int_equal(stat.rows, count);
        assert_int_equal(troop_expect_at(troop, member, troop->version, &troop->rows), crc);
    }
}
