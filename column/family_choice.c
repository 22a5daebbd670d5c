#include "column/family_choice.h"

#include "column/family.h"
#include "column/wide.h"

/* Compares the beginning of a column's name with "family:", which all of that family's have. */
static int compare_start(struct tfs_slice column, const char *family)
{
    struct tfs_slice name = tfs_slice_of(family);
    int order =
        tfs_slice_compare((struct tfs_slice){column.data, TFS_MIN(column.size, name.size)}, name);
    if (order != 0 || column.size == name.size)
        return order != 0 ? order : -1;
    return TFS_ORDER((uint8_t)column.data[name.size], ':');
}

static bool may_match(const struct tfs_predicate *predicate, const char *family)
{
    const union tfs_value *values = predicate->values;
    switch (predicate->comparison) {
    case TFS_LESS:
    case TFS_AT_MOST:
        return compare_start(values[0].bytes, family) >= 0;
    case TFS_GREATER:
    case TFS_AT_LEAST:
        return compare_start(values[0].bytes, family) <= 0;
    case TFS_PREFIX:
        if (values[0].bytes.size <= strlen(family))
            return tfs_slice_equal(values[0].bytes,
                                   (struct tfs_slice){family, values[0].bytes.size});
        return compare_start(values[0].bytes, family) == 0;
    case TFS_EQUAL:
    case TFS_IN:
        for (size_t i = 0; i < predicate->value_count; i++) {
            if (compare_start(values[i].bytes, family) == 0)
                return true;
        }
        return false;
    default:
        return true;
    }
}

bool tfs_filter_reaches_family(struct tfs_filter filter, const struct tfs_family *family)
{
    for (size_t i = 0; i < filter.count; i++) {
        if (filter.items[i].column_id == TFS_WIDE_ID(TFS_WIDE_COLUMN) &&
            !may_match(&filter.items[i], family->name))
            return false;
    }
    return true;
}

bool tfs_family_set_has(struct tfs_family_set set, uint32_t id)
{
    for (size_t i = 0; i < set.count; i++) {
        if (set.ids[i] == id)
            return true;
    }
    return set.count == 0;
}

void tfs_families_choose(const struct tfs_schema *schema, struct tfs_family_set set,
                         struct tfs_filter filter, struct tfs_family_choice *choice)
{
    choice->schema = tfs_schema_is_wide(schema) ? schema : NULL;
    for (size_t i = 0; i < schema->family_count; i++)
        choice->wanted[i] = tfs_family_set_has(set, schema->families[i].id) &&
                            tfs_filter_reaches_family(filter, &schema->families[i]);
}

bool tfs_family_chosen(const struct tfs_family_choice *choice, struct tfs_slice key)
{
    if (choice->schema == NULL)
        return true;
    const struct tfs_family *family = tfs_schema_family(choice->schema, tfs_wide_key_family(key));
    return family != NULL && choice->wanted[family - choice->schema->families];
}

struct tfs_slice tfs_family_of_key(const struct tfs_schema *schema, struct tfs_slice key)
{
    return tfs_schema_is_wide(schema) ? tfs_wide_key_family(key) : (struct tfs_slice){0};
}
