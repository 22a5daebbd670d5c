#include "fs/read/parquet/lineage.h"

#include <stdlib.h>
#include <utlist.h>

#define SWEEP_US TFS_SECOND_US
#define SHELF_US (600 * TFS_SECOND_US)
/* Past either, the lineages that have been idle longest go early. */
#define MAX_MEMORY_BYTES (32 * TFS_MIB)
enum {
    MAX_LINEAGES = 4096,
    INSISTENT_STATS = 3
};

struct tfs_parquet_readers {
    struct tfs_runtime *runtime;
    struct tfs_shelf shelf;
    struct tfs_thread *sweeper;
    struct tfs_monitor lock;      /* guards the rest */
    struct tfs_lineage *lineages; /* the last visited first */
    uint64_t visit_count;
    bool stopping;
};

/* With no lock held, because giving up a stored part may wait for its server. */
static void destroy_lineages(struct tfs_lineage *list)
{
    for (struct tfs_lineage *lineage = list, *next; lineage != NULL; lineage = next) {
        next = lineage->next;
        tfs_edition_release(lineage->edition);
        free(lineage);
    }
}

static struct tfs_lineage *take_unwanted(struct tfs_parquet_readers *readers, bool check_processes)
{
    struct tfs_lineage *unwanted = NULL;
    int64_t now_us = tfs_monotonic_us(readers->runtime);
    size_t count = 0;
    size_t bytes = 0; /* of those that were visited later */
    for (struct tfs_lineage *lineage = readers->lineages, *next; lineage != NULL; lineage = next) {
        next = lineage->next;
        bool useless = lineage->dropped || now_us - lineage->left_us > TFS_LINEAGE_US ||
                       (check_processes && !tfs_process_may_live(lineage->process));
        if (lineage->visits != NULL)
            continue;
        if (useless || count >= MAX_LINEAGES || bytes > MAX_MEMORY_BYTES || readers->stopping) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is on this list */
            DL_DELETE(readers->lineages, lineage);
            DL_APPEND(unwanted, lineage);
        } else {
            count++;
            bytes += lineage->memory_bytes;
        }
    }
    return unwanted;
}

/* A lineage holds blocks that compactions have replaced, so it must go even if nobody calls. */
static void sweep(void *context)
{
    struct tfs_parquet_readers *readers = context;
    tfs_lock(&readers->lock);
    while (!readers->stopping) {
        struct tfs_lineage *unwanted = take_unwanted(readers, true);
        uint64_t visit_count = readers->visit_count;
        bool visited = readers->lineages != NULL;
        tfs_unlock(&readers->lock);
        destroy_lineages(unwanted);
        int64_t now_us = tfs_monotonic_us(readers->runtime);
        bool shelved = tfs_shelf_clear(&readers->shelf, 0, now_us - SHELF_US);
        tfs_lock(&readers->lock);
        visited |= visit_count != readers->visit_count;
        if (!readers->stopping)
            tfs_wait_until(&readers->lock, visited   ? now_us + SWEEP_US
                                           : shelved ? now_us + TFS_LINEAGE_US
                                                     : TFS_NO_DEADLINE);
    }
    tfs_unlock(&readers->lock);
}

int tfs_parquet_readers_create(struct tfs_runtime *runtime, struct tfs_parquet_readers **out,
                               struct tfs_error *error)
{
    struct tfs_parquet_readers *readers = calloc(1, sizeof *readers);
    if (readers == NULL)
        return tfs_no_memory(error);
    readers->runtime = runtime;
    tfs_shelf_init(&readers->shelf, runtime);
    tfs_monitor_init(&readers->lock, runtime->env);
    int code = runtime->env->spawn(runtime->env, "parquet", sweep, readers, &readers->sweeper);
    if (code != 0) {
        free(readers);
        return tfs_fail(error, code, "cannot start a thread: %s", strerror(code));
    }
    *out = readers;
    return 0;
}

void tfs_parquet_readers_destroy(struct tfs_parquet_readers *readers)
{
    if (readers == NULL)
        return;
    tfs_lock(&readers->lock);
    readers->stopping = true;
    tfs_wake_all(&readers->lock);
    tfs_unlock(&readers->lock);
    readers->runtime->env->join(readers->runtime->env, readers->sweeper);
    destroy_lineages(take_unwanted(readers, false));
    tfs_shelf_clear(&readers->shelf, 0, TFS_NO_DEADLINE);
    free(readers);
}

void tfs_parquet_readers_drop_table(struct tfs_parquet_readers *readers, uint64_t table_id)
{
    tfs_lock(&readers->lock);
    for (struct tfs_lineage *lineage = readers->lineages; lineage != NULL; lineage = lineage->next)
        lineage->dropped |= lineage->table_id == table_id;
    struct tfs_lineage *unwanted = take_unwanted(readers, false);
    tfs_unlock(&readers->lock);
    destroy_lineages(unwanted);
    tfs_shelf_clear(&readers->shelf, table_id, INT64_MIN);
}

static struct tfs_lineage *find(const struct tfs_parquet_reader *reader, struct tfs_process process,
                                uint64_t table_id)
{
    struct tfs_lineage *lineage = reader->readers->lineages;
    while (lineage != NULL && !(lineage->path == reader->path && lineage->table_id == table_id &&
                                tfs_process_equal(lineage->process, process)))
        lineage = lineage->next;
    return lineage;
}

uint64_t tfs_parquet_reader_digest(const struct tfs_parquet_reader *reader, uint64_t table_id)
{
    struct tfs_process process = tfs_caller_process(reader->caller);
    tfs_lock(&reader->readers->lock);
    const struct tfs_lineage *lineage = find(reader, process, table_id);
    uint64_t digest = lineage != NULL ? lineage->digest : 0;
    tfs_unlock(&reader->readers->lock);
    return digest;
}

static struct tfs_lineage *find_or_make(const struct tfs_parquet_reader *reader,
                                        struct tfs_process process, uint64_t table_id)
{
    struct tfs_parquet_readers *readers = reader->readers;
    struct tfs_lineage *lineage = find(reader, process, table_id);
    if (lineage != NULL)
        return lineage;
    lineage = malloc(sizeof *lineage);
    if (lineage == NULL)
        return NULL;
    *lineage = (struct tfs_lineage){&readers->shelf, .readers = readers, .process = process,
                                    .path = reader->path, .table_id = table_id};
    tfs_monitor_init(&lineage->lock, readers->runtime->env);
    if (readers->lineages == NULL)
        tfs_wake_all(&readers->lock);
    DL_PREPEND(readers->lineages, lineage);
    return lineage;
}

int tfs_visit_begin(struct tfs_visit *visit, const struct tfs_parquet_reader *reader,
                    uint64_t table_id, struct tfs_error *error)
{
    struct tfs_parquet_readers *readers = reader->readers;
    struct tfs_process process = tfs_caller_process(reader->caller);
    tfs_lock(&readers->lock);
    struct tfs_lineage *lineage = find_or_make(reader, process, table_id);
    if (lineage != NULL) {
        int64_t now_us = tfs_monotonic_us(readers->runtime);
        bool alone = lineage->visits == NULL;
        *visit = (struct tfs_visit){lineage, now_us, alone ? now_us : lineage->visits->began_us,
                                    .idle_us = alone ? now_us - lineage->left_us : -1};
        DL_APPEND(lineage->visits, visit);
        readers->visit_count++;
    }
    tfs_unlock(&readers->lock);
    return lineage != NULL ? 0 : tfs_no_memory(error);
}

void tfs_visit_end(struct tfs_visit *visit)
{
    struct tfs_lineage *lineage = visit->lineage;
    struct tfs_parquet_readers *readers = lineage->readers;
    tfs_lock(&readers->lock);
    DL_DELETE(lineage->visits, visit);
    lineage->left_us = tfs_monotonic_us(readers->runtime);
    DL_DELETE(readers->lineages, lineage);
    DL_PREPEND(readers->lineages, lineage);
    struct tfs_lineage *unwanted = take_unwanted(readers, false);
    tfs_unlock(&readers->lock);
    destroy_lineages(unwanted);
}

bool tfs_parquet_reader_insists(const struct tfs_parquet_reader *reader, uint64_t table_id)
{
    struct tfs_visit visit;
    struct tfs_error ignored;
    if (tfs_visit_begin(&visit, reader, table_id, &ignored) != 0)
        return false;
    struct tfs_lineage *lineage = visit.lineage;
    tfs_lock(&reader->readers->lock);
    lineage->stats = TFS_MIN(lineage->stats + 1, (unsigned)INSISTENT_STATS);
    bool insists = lineage->stats == INSISTENT_STATS || lineage->digest != 0;
    tfs_unlock(&reader->readers->lock);
    tfs_visit_end(&visit);
    /* Processes that this one cannot see count as one, and ls may be among them. */
    return insists && tfs_caller_process(reader->caller).id != 0;
}
