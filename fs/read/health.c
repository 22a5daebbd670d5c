#include "fs/read/health.h"

#include "cluster/client/survey.h"
#include "format/csv/writer.h"
#include "fs/mount.h"
#include "fs/read/drawing.h"
#include "fs/refusals.h"

#include <inttypes.h>

static const char *const role_names[] = {
    [TFS_ROLE_NONE] = "", [TFS_ROLE_FOLLOWER] = "follower", [TFS_ROLE_LEADER] = "leader"};
static const char *const health_names[] = {[TFS_TABLET_OK] = "ok",
                                           [TFS_TABLET_DEGRADED] = "degraded",
                                           [TFS_TABLET_DAMAGED] = "damaged",
                                           [TFS_TABLET_UNAVAILABLE] = "unavailable"};

struct report {
    struct tfs_client *client;
    struct tfs_survey survey;
    struct tfs_buffer text;
};

static int open_report(struct tfs_client *client, void (*write)(struct report *),
                       struct tfs_content **out, struct tfs_error *error)
{
    struct report report = {.client = client};
    int code = tfs_client_survey(client, &report.survey, error);
    if (code == 0)
        write(&report);
    tfs_survey_destroy(&report.survey);
    return code != 0 ? code : tfs_content_from_buffer(&report.text, out, error);
}

/* What the census has of one table. */
struct table_sum {
    const struct tfs_census_tablet *tablets;
    size_t count;
    size_t replicas;
    uint64_t rows, bytes;
    enum tfs_tablet_health health; /* the worst */
};

/* The census has the tables' order, so this looks from `*next`, and moves it on. */
static struct table_sum sum_table(const struct tfs_census *census, uint64_t table_id, size_t *next)
{
    struct table_sum sum = {0};
    for (size_t i = *next; i < census->tablet_count; i++) {
        const struct tfs_census_tablet *tablet = &census->tablets[i];
        if (tablet->table_id != table_id && sum.count > 0)
            break;
        if (tablet->table_id != table_id)
            continue;
        if (sum.count++ == 0)
            sum.tablets = tablet;
        sum.replicas = TFS_MAX(sum.replicas, tablet->placement.count);
        sum.rows += tablet->rows;
        sum.bytes += tablet->bytes;
        sum.health = TFS_MAX(sum.health, tablet->health);
        *next = i + 1;
    }
    return sum;
}

static void write_servers(struct report *report)
{
    const struct tfs_census *census = &report->survey.census;
    struct tfs_buffer *out = &report->text;
    tfs_buffer_printf(out, "server,address,master,state,tablets,leaders,bytes\n");
    for (size_t i = 0; i < census->server_count; i++) {
        const struct tfs_census_server *server = &census->servers[i];
        tfs_buffer_printf(out, "%" PRIu64 ",", server->id);
        tfs_client_put_address(report->client, server->id, out);
        tfs_buffer_printf(out, ",%s,%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
                          role_names[server->role], server->up ? "up" : "down", server->tablets,
                          server->leaders, server->bytes);
    }
}

static void write_tables(struct report *report)
{
    const struct tfs_survey *survey = &report->survey;
    struct tfs_buffer *out = &report->text;
    tfs_buffer_printf(out, "table,id,kind,tablets,replicas,rows,bytes\n");
    for (size_t i = 0, next = 0; i < survey->tables.count; i++) {
        const struct tfs_table *table = survey->tables.items[i];
        struct table_sum sum = sum_table(&survey->census, table->id, &next);
        tfs_csv_write_field(out, tfs_slice_of(table->name));
        tfs_buffer_printf(out, ",%" PRIu64 ",%s,%zu,%zu,%" PRIu64 ",%" PRIu64 "\n", table->id,
                          table->schema == NULL               ? ""
                          : tfs_schema_is_wide(table->schema) ? "wide"
                                                              : "typed",
                          sum.count, sum.replicas, sum.rows, sum.bytes);
    }
}

static void write_tablet(struct report *report, const char *table,
                         const struct tfs_census_tablet *tablet)
{
    struct tfs_buffer *out = &report->text;
    tfs_csv_write_field(out, tfs_slice_of(table));
    tfs_buffer_printf(out, ",%" PRIu64 ",", tablet->id);
    if (tablet->leader_id != 0)
        tfs_client_put_address(report->client, tablet->leader_id, out);
    tfs_buffer_put_u8(out, ',');
    tfs_client_put_addresses(report->client, &tablet->placement, out);
    /* A replica with a bad block is one good copy fewer. Only `status` tells the two apart. */
    bool damaged = tablet->health == TFS_TABLET_DAMAGED;
    tfs_buffer_printf(out, ",%" PRIu64 ",%" PRIu64 ",%s\n", tablet->rows, tablet->bytes,
                      health_names[damaged ? TFS_TABLET_DEGRADED : tablet->health]);
}

static void write_tablets(struct report *report)
{
    const struct tfs_survey *survey = &report->survey;
    tfs_buffer_printf(&report->text, "table,tablet,leader,replicas,rows,bytes,state\n");
    for (size_t i = 0, next = 0; i < survey->tables.count; i++) {
        const struct tfs_table *table = survey->tables.items[i];
        struct table_sum sum = sum_table(&survey->census, table->id, &next);
        for (size_t j = 0; j < sum.count; j++)
            write_tablet(report, table->name, &sum.tablets[j]);
    }
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void write_verdict(struct report *report)
{
    const struct tfs_survey *survey = &report->survey;
    const struct tfs_census *census = &survey->census;
    struct tfs_buffer *out = &report->text;
    size_t down = 0, full = 0, tablets[TFS_COUNT(health_names)] = {0};
    for (size_t i = 0; i < census->server_count; i++) {
        down += !census->servers[i].up;
        full += census->servers[i].full;
    }
    for (size_t i = 0; i < census->tablet_count; i++)
        tablets[census->tablets[i].health]++;

    if (survey->masterless)
        tfs_buffer_printf(out, "PROBLEM: no majority of the masters answers, so no table can be "
                               "made, changed or dropped\n");
    if (survey->masters_changing)
        tfs_buffer_printf(out, "PROBLEM: a master is still being added or removed\n");
    if (down > 0)
        tfs_buffer_printf(out, "PROBLEM: %zu of %zu servers down\n", down, census->server_count);
    if (tablets[TFS_TABLET_UNAVAILABLE] > 0)
        tfs_buffer_printf(out, "PROBLEM: %zu of %zu tablets unavailable: no working leader\n",
                          tablets[TFS_TABLET_UNAVAILABLE], census->tablet_count);
    if (full > 0)
        tfs_buffer_printf(out,
                          "PROBLEM: %zu of %zu servers full: only the reserve of disk is left\n",
                          full, census->server_count);
    if (tablets[TFS_TABLET_DAMAGED] > 0)
        tfs_buffer_printf(out, "PROBLEM: %zu of %zu tablets damaged: a replica has a bad block\n",
                          tablets[TFS_TABLET_DAMAGED], census->tablet_count);
    if (tablets[TFS_TABLET_DEGRADED] > 0)
        tfs_buffer_printf(out,
                          "PROBLEM: %zu of %zu tablets degraded: working, but short of a replica\n",
                          tablets[TFS_TABLET_DEGRADED], census->tablet_count);
    if (out->size == 0)
        tfs_buffer_printf(out, TFS_STATUS_WELL " %zu server%s, %zu table%s, %zu tablet%s\n",
                          census->server_count, plural(census->server_count), survey->tables.count,
                          plural(survey->tables.count), census->tablet_count,
                          plural(census->tablet_count));
}

/* Names come last on their lines, so that long ones do not spoil the columns. */
static void write_status(struct report *report)
{
    const struct tfs_survey *survey = &report->survey;
    struct tfs_buffer *out = &report->text;
    write_verdict(report);
    tfs_buffer_printf(out, "\nSTATE        MASTER    TABLETS       LEADERS      SIZE  SERVER\n");
    for (size_t i = 0; i < survey->census.server_count; i++) {
        const struct tfs_census_server *server = &survey->census.servers[i];
        tfs_buffer_printf(out, "%-11s  %-8s  %7" PRIu64 "  %12" PRIu64 "  ",
                          server->full ? "full"
                          : server->up ? "up"
                                       : "down",
                          role_names[server->role], server->tablets, server->leaders);
        tfs_put_size(out, server->bytes);
        tfs_buffer_printf(out, "  ");
        tfs_client_put_address(report->client, server->id, out);
        tfs_buffer_put_u8(out, '\n');
    }
    if (survey->tables.count > 0)
        tfs_buffer_printf(out, "\nSTATE        REPLICAS  TABLETS          ROWS      SIZE  TABLE\n");
    for (size_t i = 0, next = 0; i < survey->tables.count; i++) {
        const struct tfs_table *table = survey->tables.items[i];
        struct table_sum sum = sum_table(&survey->census, table->id, &next);
        tfs_buffer_printf(out, "%-11s  %8zu  %7zu  %12" PRIu64 "  ",
                          table->schema != NULL ? health_names[sum.health] : "no schema",
                          sum.replicas, sum.count, sum.rows);
        tfs_put_size(out, sum.bytes);
        tfs_buffer_printf(out, "  ");
        tfs_put_escaped(out, table->name);
        tfs_buffer_put_u8(out, '\n');
    }
}

#define OPENER(name, write)                                                    \
    int name(struct tfs_client *client, const struct tfs_storage_place *place, \
             struct tfs_content **out, struct tfs_error *error)                \
    {                                                                          \
        (void)place;                                                           \
        return open_report(client, write, out, error);                         \
    }

OPENER(tfs_open_servers_csv, write_servers)
OPENER(tfs_open_tables_csv, write_tables)
OPENER(tfs_open_tablets_csv, write_tablets)
OPENER(tfs_open_status, write_status)
