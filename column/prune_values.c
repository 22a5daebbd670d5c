/* Judges a predicate by the statistics of a page. */
#include "column/prune.h"

static enum tfs_prospect verdict(bool none, bool all)
{
    return none ? TFS_NONE_MATCH : all ? TFS_ALL_MATCH : TFS_SOME_MAY_MATCH;
}

static int compare_start(struct tfs_slice bytes, struct tfs_slice prefix)
{
    return tfs_slice_compare((struct tfs_slice){bytes.data, TFS_MIN(bytes.size, prefix.size)},
                             prefix);
}

static enum tfs_prospect judge_list(const struct tfs_predicate *predicate,
                                    const struct tfs_statistics *values)
{
    enum tfs_storage storage = tfs_type_storage(predicate->type);
    for (size_t i = 0; i < predicate->value_count; i++) {
        if (tfs_value_compare(storage, predicate->values[i], values->min) >= 0)
            return verdict(tfs_value_compare(storage, predicate->values[i], values->max) > 0,
                           tfs_value_compare(storage, values->min, values->max) == 0);
    }
    return TFS_NONE_MATCH;
}

/* Of the values that are set. */
static enum tfs_prospect judge_bounds(const struct tfs_predicate *predicate,
                                      const struct tfs_statistics *values)
{
    enum tfs_storage storage = tfs_type_storage(predicate->type);
    union tfs_value value = predicate->values[0];
    bool by_start = predicate->comparison == TFS_PREFIX;
    int low = by_start ? compare_start(values->min.bytes, value.bytes)
                       : tfs_value_compare(storage, values->min, value);
    int high = by_start ? compare_start(values->max.bytes, value.bytes)
                        : tfs_value_compare(storage, values->max, value);
    switch (predicate->comparison) {
    case TFS_EQUAL:
    case TFS_PREFIX:
        return verdict(low > 0 || high < 0, low == 0 && high == 0);
    case TFS_UNEQUAL:
        return verdict(low == 0 && high == 0, low > 0 || high < 0);
    case TFS_LESS:
        return verdict(low >= 0, high < 0);
    case TFS_AT_MOST:
        return verdict(low > 0, high <= 0);
    case TFS_GREATER:
        return verdict(high <= 0, low > 0);
    case TFS_AT_LEAST:
        return verdict(high < 0, low >= 0);
    case TFS_IN:
        return judge_list(predicate, values);
    default:
        return TFS_SOME_MAY_MATCH;
    }
}

enum tfs_prospect tfs_prune_values(const struct tfs_predicate *predicate,
                                   const struct tfs_statistics *values)
{
    bool all_null = values->nulls == values->rows;
    if (predicate->comparison == TFS_IS_NULL)
        return verdict(values->nulls == 0, all_null);
    if (predicate->comparison == TFS_NOT_NULL || all_null)
        return verdict(all_null, values->nulls == 0);
    enum tfs_prospect set =
        values->has_bounds ? judge_bounds(predicate, values) : TFS_SOME_MAY_MATCH;
    return set == TFS_ALL_MATCH && values->nulls > 0 ? TFS_SOME_MAY_MATCH : set;
}
