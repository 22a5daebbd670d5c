#include "cluster/read/metered.h"

#include <stdlib.h>

struct metered {
    struct tfs_source source;
    struct tfs_source *inner;
    const struct tfs_replica_host *host;
    int64_t spent_us;
    uint64_t rows;
};

static int64_t now_us(const struct metered *metered)
{
    return tfs_monotonic_us(metered->host->home.runtime);
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct metered *metered = TFS_CONTAINER(source, struct metered, source);
    int64_t began_us = now_us(metered);
    int code = metered->inner->seek(metered->inner, key, error);
    metered->spent_us += now_us(metered) - began_us;
    return code;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct metered *metered = TFS_CONTAINER(source, struct metered, source);
    int64_t began_us = now_us(metered);
    int code = metered->inner->next(metered->inner, batch, error);
    metered->spent_us += now_us(metered) - began_us;
    if (code == 0 && *batch != NULL)
        metered->rows += (*batch)->rows;
    return code;
}

static void destroy(struct tfs_source *source)
{
    struct metered *metered = TFS_CONTAINER(source, struct metered, source);
    tfs_meter_time(metered->host->meters, TFS_METER_SCAN_TIME, metered->spent_us);
    tfs_meter_add(metered->host->meters, TFS_METER_SCANNED_ROWS, metered->rows);
    tfs_source_destroy(metered->inner);
    free(metered);
}

int tfs_source_meter(const struct tfs_replica_host *host, int64_t began_us,
                     struct tfs_source **source, struct tfs_error *error)
{
    struct metered *metered = malloc(sizeof *metered);
    if (metered == NULL) {
        tfs_source_destroy(*source);
        *source = NULL;
        return tfs_no_memory(error);
    }
    *metered = (struct metered){.source = {seek, next, destroy}, .inner = *source, .host = host};
    metered->spent_us = now_us(metered) - began_us;
    *source = &metered->source;
    return 0;
}
