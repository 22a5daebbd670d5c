#include "cluster/replica/fence.h"

#include <utlist.h>

void tfs_fence_enter(struct tfs_fence *fence, struct tfs_passage *passage, uint64_t earliest)
{
    tfs_lock(&fence->monitor);
    passage->version = TFS_MAX(earliest, fence->promised + 1);
    DL_APPEND(fence->passing, passage);
    tfs_unlock(&fence->monitor);
}

void tfs_fence_leave(struct tfs_fence *fence, struct tfs_passage *passage)
{
    tfs_lock(&fence->monitor);
    DL_DELETE(fence->passing, passage);
    if (passage->version <= fence->promised)
        tfs_wake_all(&fence->monitor);
    tfs_unlock(&fence->monitor);
}

void tfs_fence_doubt(struct tfs_fence *fence, uint64_t version)
{
    tfs_lock(&fence->monitor);
    if (fence->doubted == 0 || version < fence->doubted)
        fence->doubted = version;
    tfs_unlock(&fence->monitor);
}

static bool any_passing(const struct tfs_fence *fence, uint64_t version)
{
    const struct tfs_passage *passage = fence->passing;
    while (passage != NULL && passage->version > version)
        passage = passage->next;
    return passage != NULL;
}

void tfs_fence_promise(struct tfs_fence *fence, uint64_t version)
{
    tfs_lock(&fence->monitor);
    fence->promised = TFS_MAX(fence->promised, version);
    tfs_unlock(&fence->monitor);
}

bool tfs_fence_raise(struct tfs_fence *fence, uint64_t version)
{
    tfs_lock(&fence->monitor);
    fence->promised = TFS_MAX(fence->promised, version);
    while (any_passing(fence, version))
        tfs_wait(&fence->monitor);
    bool certain = fence->doubted == 0 || version < fence->doubted;
    tfs_unlock(&fence->monitor);
    return certain;
}
