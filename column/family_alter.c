/* ADD, DROP and ALTER FAMILY. */
#include "column/family.h"

/* Replaces `*schema` with a copy that lacks one family, or has one more, or both. */
static int exchange(const struct tfs_schema **schema, const struct tfs_family *removed,
                    const struct tfs_family *added, struct tfs_error *error)
{
    struct tfs_family families[TFS_MAX_FAMILIES + 1];
    struct tfs_schema draft = tfs_schema_draft(*schema);
    draft.families = families;
    draft.family_count = 0;
    for (size_t i = 0; i < (*schema)->family_count; i++) {
        if (&(*schema)->families[i] != removed)
            families[draft.family_count++] = (*schema)->families[i];
    }
    if (added != NULL) {
        families[draft.family_count++] = *added;
        draft.next_family_id = TFS_MAX(draft.next_family_id, added->id + 1);
    }
    if (draft.family_count == 0 || draft.family_count > TFS_MAX_FAMILIES)
        return tfs_fail(error, EINVAL, "a wide table has from 1 to %d families", TFS_MAX_FAMILIES);
    const struct tfs_schema *made = NULL;
    TFS_TRY(tfs_schema_assemble(&draft, &made, error));
    tfs_schema_release(*schema);
    *schema = made;
    return 0;
}

static int check_wide(const struct tfs_schema *schema, struct tfs_error *error)
{
    return tfs_schema_is_wide(schema)
               ? 0
               : tfs_fail(error, EINVAL, "the table has columns, and so cannot have families");
}

static int find(const struct tfs_schema *schema, const char *name, const struct tfs_family **out,
                struct tfs_error *error)
{
    TFS_TRY(check_wide(schema, error));
    *out = tfs_schema_family(schema, tfs_slice_of(name));
    return *out != NULL ? 0 : tfs_fail(error, EINVAL, "the table has no family %s", name);
}

int tfs_alter_add_family(const struct tfs_schema **schema, struct tfs_family family,
                         struct tfs_error *error)
{
    TFS_TRY(check_wide(*schema, error));
    family.id = (*schema)->next_family_id;
    family.added_in = (*schema)->version;
    family.era_count = 0;
    return exchange(schema, NULL, &family, error);
}

int tfs_alter_drop_family(const struct tfs_schema **schema, const char *name,
                          struct tfs_error *error)
{
    const struct tfs_family *family = NULL;
    TFS_TRY(find(*schema, name, &family, error));
    return exchange(schema, family, NULL, error);
}

static bool may_keep_more(struct tfs_retention now, struct tfs_retention before)
{
    return now.versions > before.versions ||
           (before.ttl_us != 0 && (now.min_versions > before.min_versions || now.ttl_us == 0 ||
                                   now.ttl_us > before.ttl_us));
}

int tfs_alter_family(const struct tfs_schema **schema, struct tfs_family family,
                     struct tfs_error *error)
{
    const struct tfs_family *old = NULL;
    TFS_TRY(find(*schema, family.name, &old, error));
    struct tfs_family_era eras[TFS_MAX_FAMILY_ERAS + 1];
    struct tfs_family changed = *old;
    changed.keep = family.keep;
    changed.compression = family.compression;
    changed.eras = eras;
    changed.era_count = 0;
    uint32_t version = (*schema)->version;
    for (size_t i = 0; i < old->era_count && old->eras[i].ended_in < version; i++)
        eras[changed.era_count++] = old->eras[i];
    /* What an earlier step of this ALTER set has never held. */
    const struct tfs_schema *earlier = (*schema)->past.earlier;
    const struct tfs_family *held =
        earlier != NULL ? tfs_schema_family_by_id(earlier, old->id) : NULL;
    if (held != NULL && may_keep_more(family.keep, held->keep))
        eras[changed.era_count++] =
            (struct tfs_family_era){.keep = held->keep, .ended_in = version};
    return exchange(schema, old, &changed, error);
}
