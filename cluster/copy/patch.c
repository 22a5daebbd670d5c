/* Single pages, for replicas that are all damaged and so cannot be copied whole. */
#include "cluster/copy/copy.h"

#include "engine/cfile/cfile.h"

int tfs_patch_serve(struct tfs_tablet *tablet, struct tfs_page_claim claim,
                    struct tfs_buffer *reply, struct tfs_error *error)
{
    tfs_block_list blocks = {0};
    struct tfs_buffer page = {0};
    int code = tfs_tablet_list_blocks(tablet, &blocks, error);
    bool found = false;
    for (size_t i = 0; code == 0 && !found && i < blocks.count; i++)
        found = tfs_cfile_find_page(blocks.items[i], claim, &page, error) == 0;
    if (found)
        tfs_buffer_put(reply, page.data, page.size);
    else if (code == 0)
        code = tfs_fail(error, ENOENT, "the replica has no such page");
    tfs_buffer_destroy(&page);
    tfs_block_list_destroy(&blocks);
    return code;
}

struct asking {
    struct tfs_router *router;
    struct tfs_site *site;
    struct tfs_members others;
};

static bool ask_for_page(void *context, struct tfs_page_claim claim, struct tfs_buffer *out)
{
    const struct asking *asking = context;
    struct tfs_buffer body = {0};
    struct tfs_error ignored;
    tfs_copy_request_encode(
        &body, (struct tfs_copy_request){.tablet_id = asking->site->tablet_id, .page = claim});
    struct tfs_request request = {TFS_SERVICE_COPY, TFS_LANE_BULK, &body, .reply = *out};
    bool given = false;
    for (size_t i = 0; !given && i < asking->others.count; i++) {
        request.deadline_us = tfs_monotonic_us(asking->site->runtime) + TFS_COPY_LEASE_US;
        given =
            tfs_router_ask_server(asking->router, asking->others.ids[i], &request, &ignored) == 0;
    }
    *out = request.reply;
    tfs_buffer_destroy(&body);
    return given;
}

int tfs_patch_suspects(struct tfs_tablet *tablet, struct tfs_router *router,
                       struct tfs_members others, struct tfs_error *error)
{
    struct asking asking = {router, tfs_tablet_site(tablet), others};
    tfs_block_list blocks = {0};
    int code = tfs_tablet_list_blocks(tablet, &blocks, error);
    int result = 0;
    for (size_t i = 0; code == 0 && i < blocks.count; i++)
        if (tfs_block_is_suspect(blocks.items[i]) &&
            tfs_cfile_patch(blocks.items[i], (struct tfs_page_giver){ask_for_page, &asking},
                            error) != 0)
            result = tfs_error_code(error);
    if (code == 0)
        code = tfs_blocks_sync(asking.site->blocks, error);
    tfs_block_list_destroy(&blocks);
    return code != 0 ? code : result;
}
