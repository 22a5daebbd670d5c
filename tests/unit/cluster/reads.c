/* The read service as another process sees it: pages, holds that expire, and bad requests. */
#include "cluster/client/held.h"
#include "cluster/client/inspect.h"
#include "column/key.h"
#include "sim/env/wrap.h"
#include "unit/cluster/support/ledger.h"

#include <sched.h>

enum {
    ROWS = 3000,
    NOTE_BYTES = 2000, /* so that a scan has several pages */
    STRANGER = 0,
    HOLD_ID = 7
};

static struct rig *with_overlapping_stores(uint64_t *early)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    *early = ledger_bulk(rig, (struct ledger_lines){TFS_INSERT, 1, ROWS, 1, NOTE_BYTES});
    ledger_bulk(rig, (struct ledger_lines){TFS_UPSERT, ROWS / 2, ROWS, 2, NOTE_BYTES});
    ledger_write(rig, DELETE(100, 700));
    ledger_write(rig, INSERT(300, 50, 3));
    return rig;
}

struct counted_origin {
    struct tfs_snapshot *snapshot;
    size_t pages;
};

static int ask_for_page(struct tfs_page_origin *origin, const struct tfs_question *question,
                        struct tfs_buffer *reply, struct tfs_cursor *answer,
                        struct tfs_error *error)
{
    struct counted_origin *counted = origin->owner;
    counted->pages++;
    int code = tfs_snapshot_ask(counted->snapshot, 0, question, reply, answer, error);
    assert_true(reply->size < 6 * TFS_MIB);
    return code;
}

/* All that a source gives, in a form that does not depend on where its batches end. */
static void drain(struct tfs_source *source, const struct tfs_scan_spec *spec,
                  struct tfs_buffer *out)
{
    struct tfs_error error;
    for (const struct tfs_batch *batch;;) {
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            return;
        for (size_t row = 0; row < batch->rows; row++) {
            tfs_buffer_put_u8(out, spec->since != 0 ? batch->operations[row] : 0);
            if (spec->with_keys)
                tfs_buffer_put_slice(out, batch->keys[row]);
            for (size_t i = 0; i < batch->vector_count; i++) {
                struct tfs_datum datum = tfs_vector_get(&batch->vectors[i], row);
                tfs_buffer_put_u8(out, datum.state);
                if (i == LEDGER_NOTE)
                    tfs_buffer_put_slice(out, datum.value.bytes);
                else
                    tfs_buffer_put_signed(out, datum.value.integer);
            }
        }
    }
}

static struct tfs_slice draw_key(const struct rig *rig, uint64_t *seed, struct tfs_buffer *key)
{
    key->size = 0;
    union tfs_value id = {.integer = (int64_t)(unit_random(seed) % ROWS * 2)};
    if (unit_random(seed) % 2 == 0)
        tfs_key_encode(rig->table->schema, &id, key);
    return tfs_buffer_slice(key);
}

TEST(pages_give_the_rows_of_a_direct_scan)
{
    struct tfs_error error;
    uint64_t early, seed = 1;
    struct rig *rig = with_overlapping_stores(&early);
    const struct tfs_column *columns = rig->table->schema->columns;
    const uint32_t ids[] = {columns[0].id, columns[1].id, columns[2].id};
    struct counted_origin counted = {0};
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, early, &counted.snapshot, &error));
    struct tfs_buffer keys[3] = {0}, rows[2] = {0};
    size_t most_pages = 0;
    for (int round = 0; round < 60; round++) {
        struct tfs_scan_spec spec = {.version = tfs_snapshot_version(counted.snapshot),
                                     .column_ids = ids};
        spec.since = unit_random(&seed) % 3 == 0 ? early : 0;
        spec.range.lower = draw_key(rig, &seed, &keys[0]);
        spec.range.upper = draw_key(rig, &seed, &keys[1]);
        if (spec.range.upper.size > 0 && tfs_slice_compare(spec.range.lower, spec.range.upper) > 0)
            spec.range = (struct tfs_key_range){spec.range.upper, spec.range.lower};
        spec.column_count = round % 2 == 0 ? TFS_COUNT(ids) : unit_random(&seed) % TFS_COUNT(ids);
        spec.with_keys = unit_random(&seed) % 2 == 0;
        spec.limit = unit_random(&seed) % 2 == 0 ? unit_random(&seed) % ROWS : 0;
        struct tfs_slice sought = draw_key(rig, &seed, &keys[2]);

        struct tfs_source *sources[2];
        OK(tfs_snapshot_scan(counted.snapshot, rig->replica->id, &spec, &sources[0], &error));
        OK(tfs_page_source_create((struct tfs_page_origin){ask_for_page, .owner = &counted}, &spec,
                                  &sources[1], &error));
        counted.pages = 0;
        for (size_t i = 0; i < TFS_COUNT(sources); i++) {
            rows[i].size = 0;
            drain(sources[i], &spec, &rows[i]);
            OK(sources[i]->seek(sources[i], sought, &error));
            drain(sources[i], &spec, &rows[i]);
            tfs_source_destroy(sources[i]);
        }
        assert_int_equal(tfs_slice_compare(tfs_buffer_slice(&rows[0]), tfs_buffer_slice(&rows[1])),
                         0);
        most_pages = TFS_MAX(most_pages, counted.pages);
    }
    assert_true(most_pages > 4);
    for (size_t i = 0; i < TFS_COUNT(keys); i++)
        tfs_buffer_destroy(&keys[i]);
    tfs_buffer_destroy(&rows[0]);
    tfs_buffer_destroy(&rows[1]);
    tfs_snapshot_destroy(counted.snapshot);
    rig_destroy(rig);
}

static int serve(struct rig *rig, struct tfs_slice body)
{
    struct tfs_error error;
    struct tfs_buffer reply = {0};
    struct tfs_wire_request request = {
        .sender = STRANGER, .deadline_us = tfs_monotonic_us(rig->runtime), .body = body};
    int code = tfs_reads_serve(rig->node->reads, &request, &reply, &error);
    tfs_buffer_destroy(&reply);
    return code;
}

static void encode(struct tfs_buffer *body, const struct rig *rig, struct tfs_question question)
{
    tfs_question_encode(body, &question);
    tfs_buffer_put_varint(body, 1);
    tfs_subject_encode(body, rig->replica->id, 0, HOLD_ID);
}

static int ask(struct rig *rig, enum tfs_read_operation operation)
{
    struct tfs_buffer body = {0};
    encode(&body, rig, (struct tfs_question){.operation = operation});
    int code = serve(rig, tfs_buffer_slice(&body));
    tfs_buffer_destroy(&body);
    return code;
}

static bool keeps_the_past(struct rig *rig)
{
    ledger_compact(rig);
    return ledger_changes(rig, TFS_PART_UNDO) > 0;
}

TEST(a_pin_lasts_while_it_is_renewed_and_no_longer)
{
    struct rig *rig = ledger_create("0s", (struct rig_options){0});
    ledger_bulk(rig, INSERT(1, 100, 1));
    assert_int_equal(ask(rig, TFS_READ_PIN), 0);
    ledger_bulk(rig, UPDATE(1, 100, 2));
    for (int i = 0; i < 5; i++) {
        machine_pass_time(rig->machine, TFS_HOLD_LIFE_US - 1);
        assert_true(keeps_the_past(rig));
        assert_int_equal(ask(rig, TFS_READ_RENEW), 0);
    }
    machine_pass_time(rig->machine, TFS_HOLD_LIFE_US);
    while (keeps_the_past(rig))
        sched_yield();
    assert_int_equal(ask(rig, TFS_READ_COMMITS), TFS_ELSEWHERE);
    rig_destroy(rig);
}

TEST(a_cut_or_misplaced_request_is_refused)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    struct tfs_scan_spec spec = {.version = ledger_write(rig, INSERT(1, 3, 1))};
    assert_int_equal(ask(rig, TFS_READ_PIN), 0);
    for (int operation = 1; operation < TFS_READ_OPERATIONS; operation++) {
        struct tfs_buffer body = {0};
        encode(&body, rig, (struct tfs_question){.operation = operation, .spec = &spec});
        for (size_t size = 0; size < body.size; size++)
            assert_int_not_equal(serve(rig, (struct tfs_slice){body.data, size}), 0);
        tfs_buffer_destroy(&body);
    }
    assert_int_equal(ask(rig, TFS_READ_OPERATIONS), EIO);
    assert_int_equal(ask(rig, TFS_READ_SCAN), EIO);            /* with no spec */
    assert_int_equal(ask(rig, TFS_READ_BYTES), TFS_ELSEWHERE); /* of a hold that is no block */
    assert_int_equal(ask(rig, TFS_READ_COMMITS), 0);
    rig_destroy(rig);
}

TEST(a_row_is_read_with_no_entry_in_the_log)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    uint64_t written = ledger_write(rig, INSERT(1, 3, 5)), version;
    uint64_t logged = rig_stat(rig).applied_index;
    machine_pass_time(rig->machine, 10 * TFS_SECOND_US);
    for (int64_t id = 3; id <= 4; id++) {
        struct tfs_buffer key = {0};
        tfs_key_encode(rig->table->schema, &(union tfs_value){.integer = id}, &key);
        tfs_buffer_put_u8(&key, 0);
        struct tfs_scan_spec spec = {.range = {{key.data, key.size - 1}, tfs_buffer_slice(&key)},
                                     .column_ids = &rig->table->schema->columns[LEDGER_N].id,
                                     .column_count = 1};
        struct tfs_batch *row;
        OK(tfs_client_read_row(rig->client, rig->table, &spec, &row, &version, &error));
        assert_int_equal(row != NULL ? row->vectors[0].integers[0] : 0, id == 3 ? 5 : 0);
        assert_int_equal(version, written);
        tfs_batch_destroy(row);
        tfs_buffer_destroy(&key);
    }
    assert_int_equal(rig_stat(rig).applied_index, logged);
    rig_destroy(rig);
}

/* The next `left` requests of this thread fail with `code`, and each takes `each_us`. */
static _Thread_local struct losses {
    struct rig *rig;
    size_t left;
    int code;
    int64_t each_us;
    bool then_flush; /* the request is carried out, and a flush comes before its repeat */
} losses;

SIM_WRAP(tfs_router_ask_server);
int wrap_tfs_router_ask_server(struct tfs_router *router, uint64_t server_id,
                               struct tfs_request *request, struct tfs_error *error)
{
    if (losses.left == 0)
        return real_tfs_router_ask_server(router, server_id, request, error);
    losses.left--;
    if (losses.then_flush) {
        assert_int_equal(real_tfs_router_ask_server(router, server_id, request, error), 0);
        assert_int_equal(
            tfs_client_upkeep(losses.rig->client, losses.rig->table, TFS_UPKEEP_FLUSH, error), 0);
    }
    machine_pass_time(losses.rig->machine, losses.each_us);
    request->server_id = server_id;
    request->answered = false;
    return tfs_fail(error, losses.code, "the request was lost");
}

static struct rig *with_snapshot(struct tfs_snapshot **snapshot)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    ledger_write(rig, INSERT(1, 50, 3));
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, snapshot, &error));
    return rig;
}

TEST(reads_and_upkeep_outlast_lost_requests_until_their_timeout)
{
    static const int causes[] = {ECONNRESET, ECONNREFUSED, ETIMEDOUT};
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    struct rig *rig = with_snapshot(&snapshot);
    struct tfs_scan_spec spec = {.version = TFS_LATEST};
    for (size_t i = 0; i < TFS_COUNT(causes); i++) {
        uint64_t rows = 0;
        losses = (struct losses){rig, 20, .code = causes[i]};
        OK(tfs_snapshot_count_matching(snapshot, &spec, &rows, &error));
        assert_int_equal(rows, 50);
        assert_int_equal(losses.left, 0);
        ledger_write(rig, INSERT(100 + (int64_t)i, 1, 3));
        losses = (struct losses){rig, 20, .code = causes[i]};
        OK(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_FLUSH, &error));
        assert_int_equal(rig_stat(rig).active_bytes, 0);
        losses = (struct losses){rig, 1000, causes[i], .each_us = 5 * TFS_SECOND_US};
        assert_int_equal(tfs_snapshot_count_matching(snapshot, &spec, &rows, &error), ETIMEDOUT);
        assert_int_equal(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_FLUSH, &error),
                         ETIMEDOUT);
        losses.left = 0;
    }
    tfs_snapshot_destroy(snapshot);
    rig_destroy(rig);
}

TEST(an_inspection_outlasts_broken_connections_and_describes_what_it_holds)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    struct tfs_inspection *inspection;
    struct tfs_buffer log = {0};
    struct rig *rig = with_snapshot(&snapshot);
    losses = (struct losses){rig, 1, ECONNRESET, .then_flush = true};
    OK(tfs_snapshot_inspect(snapshot, rig->replica->id, &inspection, &error));
    assert_int_equal(rig_stat(rig).active_bytes, 0);
    assert_int_equal(tfs_inspection_tablet(inspection)->rowset_count, 0);
    losses = (struct losses){rig, 5, .code = ECONNRESET};
    OK(tfs_inspection_log(inspection, &log, &error));
    losses = (struct losses){rig, 1, .code = ECONNREFUSED};
    assert_int_equal(tfs_inspection_log(inspection, &log, &error), EIO);
    tfs_buffer_destroy(&log);
    tfs_inspection_destroy(inspection);
    tfs_snapshot_destroy(snapshot);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_give_the_rows_of_a_direct_scan),
        cmocka_unit_test(a_pin_lasts_while_it_is_renewed_and_no_longer),
        cmocka_unit_test(a_cut_or_misplaced_request_is_refused),
        cmocka_unit_test(a_row_is_read_with_no_entry_in_the_log),
        cmocka_unit_test(reads_and_upkeep_outlast_lost_requests_until_their_timeout),
        cmocka_unit_test(an_inspection_outlasts_broken_connections_and_describes_what_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
