#include "fs/read/metrics.h"

#include "cluster/client/metrics.h"

int tfs_open_metrics(struct tfs_client *client, const struct tfs_storage_place *place,
                     struct tfs_content **out, struct tfs_error *error)
{
    struct tfs_buffer text = {0};
    (void)place;
    int code = tfs_client_metrics(client, &text, error);
    return tfs_content_if_written(code, &text, out, error);
}
