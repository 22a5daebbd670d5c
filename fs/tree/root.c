/* The root directory, and .cluster/. */
#include "cluster/client/survey.h"
#include "fs/read/health.h"
#include "fs/read/metrics.h"
#include "fs/tree/kinds.h"

enum {
    ROOT_SERIAL = 1
};

static const char readme[] =
    "This is a tabletfs mount. Each directory is a table, stored by column.\n"
    "\n"
    "  cp ~/sales.csv .                           make a table, and infer its types\n"
    "  mkdir stock                                or make an empty one, and give it a schema\n"
    "  echo 'CREATE TABLE (id int PRIMARY KEY, price decimal(10,2))' > stock/schema.sql\n"
    "  echo 1,19.90 >> stock/rows.csv             insert\n"
    "  echo 'ALTER TABLE ADD COLUMN note text' > stock/schema.sql\n"
    "  cp ~/new.csv stock/rows.csv                replace all rows; an editor's save does too\n"
    "  cp stock/at/-5m/rows.csv stock/rows.csv    undo\n"
    "  mkdir new; mv new old; rm -r old           make, rename and drop a table\n"
    "\n"
    "In a table\n"
    "  rows.csv  rows.parquet    every row, as one snapshot; also rows.tsv and rows.jsonl\n"
    "  count  version            one number each\n"
    "  insert.csv  upsert.csv  update.csv  increment.csv  delete.csv  changes.csv\n"
    "                            write CSV to these; each reads as its header\n"
    "  commits.csv  follow.csv   past commits; new changes, for tail -f\n"
    "  where/price.gt.10/        matching rows: eq neq lt lte gt gte prefix contains in.a,b "
    "is.null\n"
    "  select/a,b/  limit/N/     some columns; the first rows. Views chain, and end in rows.csv\n"
    "  row/KEY.csv  row/KEY/COL  one row or one value, to read, write or rm\n"
    "  at/T/                     the table at a version, an ISO time, or an age such as -10m\n"
    "  since/V/changes.csv       what has changed after version V\n"
    "  with/OPTION,.../          other spellings: delimiter.tab, dates.dmy, skip.2, skip-bad\n"
    "  errors                    why a write was refused; .errors has all tables\n"
    "  ctl                       write flush, compact, split or scrub\n"
    "  tablets/                  how the rows are stored\n"
    "\n"
    "A wide table, as in CREATE TABLE (FAMILY info VERSIONS 3), has\n"
    "  cells.csv                 row,column,timestamp,value; append to put, as ann,info:name,Ann\n"
    "  versions/all/  families/NAME/   older versions too; one family, which chmod protects\n"
    "  rows.jsonl  row/KEY.json  row/KEY/FAMILY:QUALIFIER   a line a row; one cell's exact bytes\n"
    "\n"
    ".cluster/status says how the servers and tables are doing; metrics is for Prometheus.\n"
    "\n"
    "What a process writes until it closes or fsyncs a file is one batch. It commits whole or\n"
    "not at all, and is on disk when close returns 0. A writer that is killed commits nothing.\n";

static int open_readme(const struct tfs_tree_site *site, struct tfs_content **out,
                       uint64_t *version, struct tfs_error *error)
{
    struct tfs_buffer text = {0};
    (void)site;
    (void)version;
    tfs_buffer_put(&text, readme, strlen(readme));
    return tfs_content_from_buffer(&text, out, error);
}

static const struct tfs_kind container_data_kind = {
    .flags = TFS_KIND_PRIVATE,
    .open = tfs_open_stored,
    .storage = tfs_open_container_data,
    .estimate = tfs_size_as_listed,
};

static const struct tfs_kind container_metadata_kind = {
    .flags = TFS_KIND_PRIVATE,
    .open = tfs_open_stored,
    .storage = tfs_open_container_metadata,
    .estimate = tfs_guess_small,
};

static int visit_container(const struct tfs_tree_site *site,
                           const struct tfs_container_info *container, struct tfs_visitor *visitor)
{
    struct tfs_tree_entry child = site->entry;
    child.item = container->number;
    child.bytes = container->data_bytes;
    child.kind = &container_data_kind;
    TFS_TRY(tfs_visit_numbered(visitor, &child, child.item, ".data"));
    child.kind = &container_metadata_kind;
    return tfs_visit_numbered(visitor, &child, child.item, ".metadata");
}

static int list_containers(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                           struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_container_info *containers = NULL;
    size_t count = 0;
    int code = tfs_client_containers(site->fs->client, site->entry.server_id, &arena, &containers,
                                     &count, error);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = visit_container(site, &containers[i], visitor);
    tfs_arena_destroy(&arena);
    return code;
}

static const struct tfs_kind server_children[] = {
    {"data", .list = list_containers},
    {0},
};

static const struct tfs_kind server_kind = {.children = server_children};

static int list_servers(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                        struct tfs_error *error)
{
    struct tfs_survey survey;
    struct tfs_tree_entry child = site->entry;
    child.kind = &server_kind;
    int code = tfs_client_survey_servers(site->fs->client, &survey, error);
    for (size_t i = 0; code == 0 && i < survey.census.server_count; i++) {
        child.server_id = survey.census.servers[i].id;
        /* The files of one that is down could not be read, and would spoil find and tar. */
        if (survey.census.servers[i].up)
            code = tfs_visit_numbered(visitor, &child, child.server_id, "");
    }
    tfs_survey_destroy(&survey);
    return code;
}

/* clang-format off */
#define HEALTH(opener) .open = tfs_open_stored, .storage = (opener), .estimate = tfs_guess_small

static const struct tfs_kind cluster_children[] = {
    {"status",      HEALTH(tfs_open_status)},
    {"tables.csv",  HEALTH(tfs_open_tables_csv)},
    {"servers.csv", HEALTH(tfs_open_servers_csv)},
    {"tablets.csv", HEALTH(tfs_open_tablets_csv)},
    {"metrics",     HEALTH(tfs_open_metrics)},
    {"ctl",         TFS_KIND_PRIVATE, .open = tfs_open_empty, .estimate = tfs_size_by_opening,
                    .target = {.type = &tfs_control_sink}},
    {"servers",     .list = list_servers},
    {0},
};
/* clang-format on */

static const struct tfs_kind root_children[] = {
    {"README", .open = open_readme, .estimate = tfs_size_by_opening},
    {".errors", TFS_KIND_PRIVATE, .open = tfs_open_errors, .estimate = tfs_size_of_errors},
    {".cluster", .children = cluster_children},
    {0},
};

static struct tfs_tree_entry table_entry(const struct tfs_tree_site *root,
                                         const struct tfs_table *table)
{
    struct tfs_tree_entry child = tfs_entry_child_by_id(&root->entry, &tfs_table_kind, table->id);
    child.table_id = table->id;
    return child;
}

static int list_tables(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                       struct tfs_error *error)
{
    struct tfs_tables tables = {0};
    int code = tfs_client_list(site->fs->client, &tables, error);
    for (size_t i = 0; code == 0 && i < tables.count; i++) {
        struct tfs_tree_entry child = table_entry(site, tables.items[i]);
        code = visitor->visit(visitor, tables.items[i]->name, &child);
    }
    tfs_tables_destroy(&tables);
    return code != 0 ? code : tfs_list_temporaries(site, visitor, error);
}

static int find_table(const struct tfs_tree_site *site, const char *name,
                      struct tfs_tree_entry *child, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    int code = tfs_client_find(site->fs->client, name, &table, error);
    if (code != 0)
        return code == ENOENT ? tfs_find_beside_tables(site, name, child, error) : code;
    *child = table_entry(site, table);
    tfs_table_release(table);
    return 0;
}

static const struct tfs_kind root_kind = {
    .children = root_children,
    .list = list_tables,
    .find = find_table,
};

struct tfs_tree_entry tfs_root_entry(void)
{
    return (struct tfs_tree_entry){
        .kind = &root_kind, .serial = ROOT_SERIAL, .parent_serial = ROOT_SERIAL};
}
