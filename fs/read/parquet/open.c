/* rows.parquet: the latest edition for the process that opens it. docs/parquet.md has the rules. */
#include "fs/read/parquet/groups.h"
#include "fs/read/parquet/lineage.h"
#include "fs/read/rows.h"
#include "fs/read/text_format.h"

#include <stdlib.h>

/* For this long, an edition of the same version serves again with no look at what is stored. */
#define FRESH_US (10 * TFS_SECOND_US)
/* A file starts afresh once it is twice its tight size and this much more, if the process has left
 * it closed for a pause; and past a far larger size, whenever the process has it closed. */
#define SLACK_BYTES (64 * TFS_MIB)
#define PAUSE_US (5 * TFS_SECOND_US)
enum {
    BUSY_GROWTH = 16
};

struct parquet_file {
    struct tfs_content content;
    struct tfs_edition *edition;
    struct tfs_visit visit;
};

static int read_file(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                     struct tfs_error *error)
{
    struct parquet_file *file = TFS_CONTAINER(content, struct parquet_file, content);
    return tfs_edition_read(file->edition, offset, data, size, error);
}

static void destroy_file(struct tfs_content *content)
{
    struct parquet_file *file = TFS_CONTAINER(content, struct parquet_file, content);
    tfs_edition_release(file->edition);
    tfs_visit_end(&file->visit);
    free(file);
}

struct tfs_parquet_identity tfs_parquet_identity(struct tfs_content *file)
{
    const struct tfs_edition *edition = TFS_CONTAINER(file, struct parquet_file, content)->edition;
    return (struct tfs_parquet_identity){edition->digest | 1, edition->size == edition->live_bytes};
}

static bool starts_afresh(const struct tfs_edition *edition, const struct tfs_visit *visit)
{
    uint64_t bound = 2 * edition->live_bytes + SLACK_BYTES;
    return (visit->idle_us >= PAUSE_US && edition->size > bound) ||
           (visit->idle_us >= 0 && edition->size > BUSY_GROWTH * bound);
}

static int make_edition(struct tfs_gathering *gathering, const struct tfs_visit *visit,
                        struct tfs_error *error)
{
    struct tfs_lineage *lineage = visit->lineage;
    TFS_TRY(tfs_gather_groups(gathering, error));
    int64_t now_us = tfs_monotonic_us(gathering->runtime);
    struct tfs_extension extension = {
        .earlier = lineage->edition,
        .now_us = now_us,
        .keep_since_us = TFS_MIN(now_us - TFS_LINEAGE_US, visit->oldest_us),
    };
    if (extension.earlier != NULL && starts_afresh(extension.earlier, visit))
        extension.earlier = NULL;
    struct tfs_edition *edition;
    TFS_TRY(tfs_edition_create(&lineage->shelf->scratch, &gathering->groups, extension, &edition,
                               error));
    tfs_edition_release(lineage->edition);
    lineage->edition = edition;
    lineage->version = tfs_snapshot_version(gathering->snapshot);
    lineage->time = tfs_snapshot_time(gathering->snapshot);
    lineage->schema_version = gathering->selection->table->schema->version;
    lineage->tablet_count = tfs_snapshot_table(gathering->snapshot)->tablet_count;
    lineage->checked_us = now_us;
    lineage->memory_bytes = tfs_edition_memory_bytes(edition);
    lineage->digest = edition->digest | 1;
    return 0;
}

static int bring_up_to_date(struct tfs_client *client, const struct tfs_selection *selection,
                            const struct tfs_visit *visit, struct tfs_error *error)
{
    struct tfs_lineage *lineage = visit->lineage;
    struct tfs_gathering gathering = {tfs_client_runtime(client), lineage->shelf, lineage->edition,
                                      .selection = selection};
    int code = tfs_gathering_begin(&gathering, client, error);
    bool fresh = code == 0 && lineage->edition != NULL && !tfs_edition_failed(lineage->edition) &&
                 lineage->version == tfs_snapshot_version(gathering.snapshot) &&
                 lineage->time == tfs_snapshot_time(gathering.snapshot) &&
                 lineage->schema_version == selection->table->schema->version &&
                 lineage->tablet_count == tfs_snapshot_table(gathering.snapshot)->tablet_count &&
                 visit->began_us - lineage->checked_us < FRESH_US;
    if (code == 0 && !fresh)
        code = make_edition(&gathering, visit, error);
    tfs_gathering_destroy(&gathering);
    return code;
}

int tfs_open_parquet(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    TFS_TRY(tfs_refuse_text_options(&selection->with, "Parquet", error));
    struct parquet_file *file = calloc(1, sizeof *file);
    int code = file == NULL
                   ? tfs_no_memory(error)
                   : tfs_visit_begin(&file->visit, &selection->reader, selection->table->id, error);
    if (code != 0) {
        free(file);
        return code;
    }
    struct tfs_lineage *lineage = file->visit.lineage;
    tfs_lock(&lineage->lock);
    code = bring_up_to_date(client, selection, &file->visit, error);
    if (code == 0) {
        file->edition = tfs_edition_retain(lineage->edition);
        *version = lineage->version;
    }
    tfs_unlock(&lineage->lock);
    if (code != 0) {
        destroy_file(&file->content);
        return code;
    }
    file->content = (struct tfs_content){file->edition->size, read_file, destroy_file, NULL};
    *out = &file->content;
    return 0;
}
