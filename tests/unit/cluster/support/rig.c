#include "unit/cluster/support/rig.h"

#include "cluster/client/prepare.h"
#include "column/sort.h"
#include "format/sql/sql.h"

#define PLENTY_BYTES (256 * TFS_MIB)

static int start_node(struct rig *rig, struct tfs_error *error)
{
    const struct rig_options *options = &rig->options;
    struct tfs_runtime_options runtime = {
        .env = &rig->machine->env,
        .memory_bytes = options->memory_bytes != 0 ? options->memory_bytes : PLENTY_BYTES,
        .threads = options->threads,
        .scratch_directory = rig->world->directory,
    };
    struct tfs_node_options node = {
        .directory = rig->world->directory,
        .flush_bytes = options->flush_bytes != 0 ? options->flush_bytes : PLENTY_BYTES,
        .manual_upkeep = options->flush_bytes == 0,
    };
    TFS_TRY(tfs_runtime_create(&runtime, &rig->runtime, error));
    TFS_TRY(tfs_node_open(rig->runtime, &node, &rig->node, error));
    return tfs_client_create(rig->node, &rig->client, error);
}

int rig_use_table(struct rig *rig, const char *name, struct tfs_error *error)
{
    tfs_replica_release(rig->replica);
    tfs_table_release(rig->table);
    rig->replica = NULL;
    TFS_TRY(tfs_client_find(rig->client, name, &rig->table, error));
    return tfs_server_find(rig->node->server, rig->table->tablet_ids[0], &rig->replica, error);
}

uint64_t rig_version(struct rig *rig)
{
    struct tfs_error error;
    struct tfs_table_stat stat;
    OK(tfs_client_stat(rig->client, rig->table, &stat, &error));
    return stat.version;
}

size_t rig_tablet_count(struct rig *rig)
{
    struct tfs_error error;
    const struct tfs_table *table;
    OK(tfs_client_get(rig->client, rig->table->id, &table, &error));
    size_t count = table->tablet_count;
    tfs_table_release(table);
    return count;
}

void rig_use_tablet(struct rig *rig, size_t index)
{
    struct tfs_error error;
    const struct tfs_table *table;
    OK(tfs_client_get(rig->client, rig->table->id, &table, &error));
    tfs_replica_release(rig->replica);
    OK(tfs_server_find(rig->node->server, table->tablet_ids[index], &rig->replica, &error));
    tfs_table_release(table);
}

int rig_start(struct rig *rig, struct tfs_error *error)
{
    TFS_TRY(start_node(rig, error));
    return rig_use_table(rig, "t", error);
}

void rig_stop(struct rig *rig)
{
    tfs_replica_release(rig->replica);
    tfs_table_release(rig->table);
    tfs_client_destroy(rig->client);
    tfs_node_destroy(rig->node);
    assert_int_equal(rig->runtime->stores.used_bytes, 0);
    assert_int_equal(rig->runtime->work.used_bytes, 0);
    assert_int_equal(faulty_disk_counts(rig->machine->disk).open_files, 0);
    tfs_runtime_destroy(rig->runtime);
    rig->replica = NULL;
    rig->table = NULL;
    rig->client = NULL;
    rig->node = NULL;
    rig->runtime = NULL;
}

void rig_restart(struct rig *rig)
{
    struct tfs_error error;
    rig_stop(rig);
    OK(rig_start(rig, &error));
}

void rig_crash(struct rig *rig)
{
    struct tfs_error error;
    faulty_disk_cut_power(rig->machine->disk, 1);
    rig_stop(rig);
    faulty_disk_crash(rig->machine->disk);
    OK(rig_start(rig, &error));
}

void rig_add_table(struct rig *rig, const char *name, const struct tfs_schema *schema)
{
    struct tfs_error error;
    const struct tfs_table *table;
    OK(tfs_client_make(rig->client, name, (struct tfs_ownership){.mode = 0755}, &table, &error));
    OK(tfs_client_alter(rig->client, table, schema, false, &error));
    tfs_table_release(table);
}

struct rig *rig_create(const struct tfs_schema *schema, struct rig_options options)
{
    struct tfs_error error;
    struct rig *rig = calloc(1, sizeof *rig);
    if (rig == NULL)
        abort();
    rig->options = options;
    rig->world = unit_world_create(TFS_MIB, 0);
    rig->machine = machine_create(options.seed, options.real_clocks);
    OK(start_node(rig, &error));
    rig_add_table(rig, "t", schema);
    OK(rig_use_table(rig, "t", &error));
    return rig;
}

struct rig *rig_create_sql(const char *statement, struct rig_options options)
{
    struct tfs_error error;
    const struct tfs_schema *schema;
    bool incomplete;
    OK(tfs_sql_parse(tfs_slice_of(statement), &schema, &incomplete, &error));
    struct rig *rig = rig_create(schema, options);
    tfs_schema_release(schema);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    rig_stop(rig);
    machine_destroy(rig->machine);
    unit_world_destroy(rig->world);
    free(rig);
}

struct tfs_batch *rig_piece(const struct rig *rig, size_t capacity)
{
    struct tfs_error error;
    struct tfs_batch *piece;
    const struct tfs_schema *schema = rig->table->schema;
    OK(tfs_batch_create(schema->columns, schema->column_count, TFS_MAX(capacity, 1),
                        TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &piece, &error));
    for (size_t i = 0; i < piece->vector_count; i++)
        tfs_vector_fill(&piece->vectors[i], 0, capacity, (struct tfs_datum){.state = TFS_ABSENT});
    for (size_t row = 0; row < capacity; row++)
        piece->lines[row] = row + 1;
    return piece;
}

int rig_commit(struct rig *rig, struct tfs_batch *piece, struct tfs_write_options options,
               uint64_t *version, struct tfs_error *error)
{
    struct tfs_write *write = NULL;
    int code = tfs_client_begin(rig->client, rig->table, options, &write, error);
    if (code == 0)
        code = tfs_write_prepare(write, piece, error);
    if (code == 0)
        code = tfs_write_add(write, piece, error);
    else
        tfs_batch_destroy(piece);
    if (code == 0)
        code = tfs_write_commit(write, version, error);
    tfs_write_destroy(write);
    return code;
}

static int stage_groups(const struct tfs_batch *piece, struct rig_cut cut,
                        struct tfs_shares *shares, struct tfs_error *error)
{
    struct tfs_row_ref *refs = calloc(piece->rows, sizeof *refs);
    if (refs == NULL)
        return tfs_no_memory(error);
    for (size_t row = 0; row < piece->rows; row++)
        refs[row].row = (uint32_t)row;
    int code = cut.by_key ? tfs_rows_sort(&piece, refs, piece->rows, error) : 0;
    /* Last first, as workers may finish in any order. */
    for (size_t number = (piece->rows - 1) / cut.group_rows + 1; code == 0 && number-- > 0;) {
        size_t start = number * cut.group_rows;
        struct tfs_sorted_group group = {number, &piece, refs + start,
                                         TFS_MIN(cut.group_rows, piece->rows - start)};
        code = tfs_rows_sort(&piece, refs + start, group.rows, error);
        if (code == 0)
            code = tfs_shares_stage(shares, &group, error);
    }
    free(refs);
    return code;
}

int rig_stage(struct rig *rig, struct tfs_batch *piece, struct tfs_write_options options,
              struct rig_cut cut, struct tfs_shares *shares, struct tfs_error *error)
{
    struct tfs_write_request request = {0};
    request.command = (struct tfs_command){
        .schema_version = rig->table->schema->version,
        .replace = options.replace,
        .ignore = options.ignore,
        .expected_version = options.expected_version,
    };
    tfs_client_saw(rig->client, rig_version(rig));
    request.command.batch_id = tfs_client_next_batch(rig->client);
    TFS_TRY(tfs_shares_init(shares, rig->client, rig->table, &request, error));
    TFS_TRY(tfs_piece_prepare(rig->table->schema, request.command.batch_id, piece, error));
    if (options.replace || options.expected_version != 0)
        TFS_TRY(tfs_shares_need(shares, (struct tfs_filter){0}, error));
    TFS_TRY(tfs_shares_become_bulk(shares, error));
    return stage_groups(piece, cut, shares, error);
}

int rig_sweep(struct rig *rig, struct tfs_error *error)
{
    TFS_TRY(tfs_replica_report(rig->replica, error));
    return tfs_scheduler_sweep(rig->replica->scheduler, error);
}

uint64_t rig_block_bytes(const struct rig *rig)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    struct tfs_container_info *containers;
    size_t count;
    OK(tfs_blocks_containers(rig->node->server->home.blocks, &arena, &containers, &count, &error));
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += containers[i].live_bytes;
    tfs_arena_destroy(&arena);
    return bytes;
}
