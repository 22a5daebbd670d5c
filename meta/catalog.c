#include "meta/catalog.h"

#include <stdlib.h>

int tfs_catalog_copy(const struct tfs_catalog *catalog, struct tfs_catalog **out,
                     struct tfs_error *error)
{
    struct tfs_catalog *copy = calloc(1, sizeof *copy);
    if (copy == NULL)
        return tfs_no_memory(error);
    copy->references = 1;
    copy->next_id = TFS_FIRST_CATALOG_ID;
    if (catalog != NULL) {
        copy->revision = catalog->revision;
        copy->dropped_revision = catalog->dropped_revision;
        copy->next_id = catalog->next_id;
        copy->receipt_count = catalog->receipt_count;
        memcpy(copy->receipts, catalog->receipts, sizeof copy->receipts);
        copy->era_count = catalog->era_count;
        memcpy(copy->eras, catalog->eras, sizeof copy->eras);
        if (tfs_table_index_copy(&copy->tables, &catalog->tables, error) != 0 ||
            tfs_cluster_copy(&copy->cluster, &catalog->cluster, error) != 0) {
            tfs_catalog_release(copy);
            return ENOMEM;
        }
    }
    *out = copy;
    return 0;
}

const struct tfs_catalog *tfs_catalog_retain(const struct tfs_catalog *catalog)
{
    tfs_reference_add(&catalog->references);
    return catalog;
}

void tfs_catalog_release(const struct tfs_catalog *catalog)
{
    if (catalog == NULL || !tfs_reference_drop(&catalog->references))
        return;
    struct tfs_catalog *owned = (struct tfs_catalog *)catalog;
    tfs_table_index_destroy(&owned->tables);
    tfs_cluster_destroy(&owned->cluster);
    free(owned);
}

struct tfs_catalog_point tfs_catalog_point(const struct tfs_catalog *catalog)
{
    uint64_t era = catalog->era_count > 0 ? catalog->eras[catalog->era_count - 1].nonce : 0;
    return (struct tfs_catalog_point){catalog->revision, era};
}

bool tfs_catalog_follows(const struct tfs_catalog *catalog, struct tfs_catalog_point point)
{
    size_t count = catalog->era_count;
    while (count > 0 && catalog->eras[count - 1].first_revision > point.revision)
        count--;
    return point.revision <= catalog->revision &&
           (count == 0 || catalog->eras[count - 1].nonce == point.era);
}

int tfs_catalog_list(const struct tfs_catalog *catalog, struct tfs_tables *out,
                     struct tfs_error *error)
{
    const tfs_table_list *tables = &catalog->tables.by_name;
    *out = (struct tfs_tables){calloc(tables->count + 1, sizeof(void *)), 0};
    if (out->items == NULL)
        return tfs_no_memory(error);
    for (; out->count < tables->count; out->count++)
        out->items[out->count] = tfs_table_retain(tables->items[out->count]);
    return 0;
}

const struct tfs_placement *tfs_catalog_placement(const struct tfs_catalog *catalog,
                                                  uint64_t tablet_id)
{
    for (size_t i = 0; i < catalog->tables.by_id.count; i++) {
        const struct tfs_table *table = catalog->tables.by_id.items[i];
        for (size_t j = 0; j < table->tablet_count; j++)
            if (table->tablet_ids[j] == tablet_id || table->spans[j].heir_id == tablet_id)
                return &table->placements[j];
    }
    return NULL;
}

int tfs_catalog_compare(const struct tfs_catalog *before, const struct tfs_catalog *after,
                        tfs_table_change_visitor *visit, void *context, struct tfs_error *error)
{
    static const struct tfs_table_index empty;
    return tfs_table_index_compare(before != NULL ? &before->tables : &empty, &after->tables, visit,
                                   context, error);
}
