#include "engine/wide/ranker.h"

#include "column/family.h"

static bool survives(struct tfs_retention keep, uint64_t time_us, uint32_t newer, int64_t timestamp)
{
    if (newer >= keep.versions)
        return false;
    if (keep.ttl_us == 0 || newer < keep.min_versions)
        return true;
    return timestamp >= (int64_t)(tfs_expiry_time(time_us) / TFS_MILLISECOND_US) -
                            keep.ttl_us / TFS_MILLISECOND_US;
}

static int begin_cell(struct tfs_ranker *ranker, struct tfs_slice key, struct tfs_error *error)
{
    ranker->cell.size = 0;
    tfs_buffer_put(&ranker->cell, key.data, tfs_wide_key_cell(key).size);
    ranker->family = tfs_schema_family(ranker->schema, tfs_wide_key_family(key));
    ranker->exhausted = ranker->family == NULL;
    for (size_t i = 0; ranker->family != NULL && i <= ranker->family->era_count; i++)
        ranker->kept[i] = 0;
    return tfs_buffer_check(&ranker->cell, error);
}

/* A version must have survived each era that ended after it was written, in turn. */
static bool survived_eras(struct tfs_ranker *ranker, int64_t timestamp, int64_t stamp)
{
    for (size_t i = 0; i < ranker->family->era_count; i++) {
        const struct tfs_family_era *era = &ranker->family->eras[i];
        if (tfs_stamp_schema_version(stamp) >= era->ended_in)
            continue;
        if (!survives(era->keep, era->ended_us, ranker->kept[i], timestamp))
            return false;
        ranker->kept[i]++;
    }
    return true;
}

int tfs_ranker_judge(struct tfs_ranker *ranker, struct tfs_slice key, int64_t stamp, bool *alive,
                     struct tfs_error *error)
{
    ranker->began_cell = !tfs_slice_equal(tfs_wide_key_cell(key), tfs_buffer_slice(&ranker->cell));
    if (ranker->began_cell)
        TFS_TRY(begin_cell(ranker, key, error));
    int64_t timestamp = tfs_wide_key_timestamp(key);
    *alive = !ranker->exhausted && survived_eras(ranker, timestamp, stamp);
    if (*alive) {
        uint32_t *kept = &ranker->kept[ranker->family->era_count];
        *alive = survives(ranker->family->keep, ranker->time_us, (*kept)++, timestamp);
        ranker->exhausted = !*alive;
    }
    return 0;
}
