/* The life of a mount, and of each request. */
#include "fs/kernel/inodes.h"
#include "fs/kernel/interrupts.h"
#include "fs/tree/access.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum {
    /* A write may wait for a rival's close, which needs a thread of its own. So there is one for
     * each waiting caller: this is libfuse's highest setting. */
    MAX_THREADS = 100000
};

void tfs_handle_attach(struct tfs_fuse_session *session, struct tfs_handle *handle,
                       struct fuse_file_info *info)
{
    tfs_lock(&session->monitor);
    DL_APPEND(session->handles, handle);
    tfs_unlock(&session->monitor);
    info->fh = (uintptr_t)handle;
}

void tfs_handle_destroy(struct tfs_fuse_session *session, struct tfs_handle *handle)
{
    tfs_lock(&session->monitor);
    DL_DELETE(session->handles, handle);
    tfs_unlock(&session->monitor);
    handle->destroy(handle);
}

void tfs_handle_release(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *info)
{
    struct tfs_fuse_session *session = fuse_req_userdata(fuse);
    (void)inode;
    /* First, because the kernel lets only a few releases be unanswered at once. */
    fuse_reply_err(fuse, 0);
    tfs_interrupts_await(session->interrupts, tfs_handle_of(info));
    tfs_handle_destroy(session, tfs_handle_of(info));
}

static bool in_group(const struct tfs_caller *caller, gid_t group)
{
    gid_t *groups = malloc(NGROUPS_MAX * sizeof *groups);
    fuse_req_t fuse = TFS_CONTAINER(caller, struct tfs_fuse_request, caller)->fuse;
    int count = groups == NULL ? 0 : fuse_req_getgroups(fuse, NGROUPS_MAX, groups);
    bool found = false;
    for (int i = 0; i < TFS_MIN(count, NGROUPS_MAX) && !found; i++)
        found = groups[i] == group;
    free(groups);
    return found;
}

void tfs_fuse_request_begin(struct tfs_fuse_request *request, fuse_req_t fuse)
{
    const struct fuse_ctx *who = fuse_req_ctx(fuse);
    request->fuse = fuse;
    request->session = fuse_req_userdata(fuse);
    request->caller = (struct tfs_caller){who->pid, who->uid, who->gid, .in_group = in_group};
    request->site.table = NULL;
}

static int enter(struct tfs_fuse_request *request, fuse_ino_t inode, bool afresh)
{
    struct tfs_tree_entry entry;
    struct tfs_fuse_session *session = request->session;
    if (!tfs_inodes_entry(session->inodes, inode, &entry))
        return tfs_fail(&request->error, ESTALE, "the path must be looked up again");
    /* A chmod on another mount must stop even a process whose directory is inside the table. */
    if (entry.table_id != 0 && (afresh || !tfs_caller_is_trusted(&request->caller, session->fs)))
        tfs_client_refresh(session->fs->client);
    return tfs_site_enter(&request->site, session->fs, &request->caller, &entry, &request->error);
}

int tfs_fuse_request_enter(struct tfs_fuse_request *request, fuse_req_t fuse, fuse_ino_t inode)
{
    tfs_fuse_request_begin(request, fuse);
    return enter(request, inode, false);
}

int tfs_fuse_request_enter_as_process(struct tfs_fuse_request *request, fuse_req_t fuse,
                                      fuse_ino_t inode)
{
    tfs_fuse_request_begin(request, fuse);
    tfs_caller_process(&request->caller);
    return enter(request, inode, false);
}

int tfs_fuse_request_enter_afresh(struct tfs_fuse_request *request, fuse_req_t fuse,
                                  fuse_ino_t inode)
{
    tfs_fuse_request_begin(request, fuse);
    return enter(request, inode, true);
}

void tfs_reply(fuse_req_t fuse, int code)
{
    fuse_reply_err(fuse, code == ENOSYS ? EIO : code);
}

void tfs_fuse_request_end(struct tfs_fuse_request *request, int code)
{
    if (code != 0)
        tfs_reply(request->fuse, code);
    tfs_site_leave(&request->site);
}

int tfs_fuse_request_refuse(struct tfs_fuse_request *request, uint64_t table_id)
{
    return tfs_fs_refuse(request->session->fs, table_id, &request->caller, &request->error);
}

static void negotiate(void *context, struct fuse_conn_info *connection)
{
    const struct tfs_fuse_session *session = context;
    connection->max_write = TFS_MIB;
    connection->max_read = session->options->max_read_bytes;
    /* The first would ask for attributes before each cached read of a file that cannot change; the
     * second would let the pieces of one write overtake each other. */
    connection->want &= ~(unsigned)(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_ASYNC_DIO);
}

static struct fuse_session *create_fuse(struct tfs_fuse_session *session)
{
    struct fuse_lowlevel_ops operations = {.init = negotiate};
    tfs_handle_names(&operations);
    tfs_handle_directories(&operations);
    tfs_handle_files(&operations);
    tfs_handle_controls(&operations);

    const char *given = session->options->fuse_options;
    struct tfs_buffer source = {0};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    char *options = NULL;
    tfs_buffer_printf(&source, "fsname=%s", session->options->source);
    bool built = !source.failed && fuse_opt_add_opt_escaped(&options, source.data) == 0 &&
                 fuse_opt_add_opt(&options, "subtype=" TFS_MOUNT_SUBTYPE) == 0 &&
                 (given[0] == '\0' || fuse_opt_add_opt(&options, given) == 0) &&
                 fuse_opt_add_arg(&arguments, TFS_MOUNT_SUBTYPE) == 0 &&
                 fuse_opt_add_arg(&arguments, "-o") == 0 &&
                 fuse_opt_add_arg(&arguments, options) == 0;
    struct fuse_session *fuse =
        built ? fuse_session_new(&arguments, &operations, sizeof operations, session) : NULL;
    fuse_opt_free_args(&arguments);
    free(options);
    tfs_buffer_destroy(&source);
    return fuse;
}

static int loop(struct fuse_session *fuse, unsigned idle_threads, struct tfs_error *error)
{
    TFS_TRY(tfs_handshake_install(fuse, error));
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    if (config == NULL)
        return tfs_no_memory(error);
    fuse_loop_cfg_set_max_threads(config, MAX_THREADS);
    fuse_loop_cfg_set_idle_threads(config, idle_threads);
    /* A positive result is the signal that stopped it. */
    int result = fuse_session_loop_mt(fuse, config);
    fuse_loop_cfg_destroy(config);
    return result >= 0 ? 0 : tfs_fail(error, -result, "FUSE failed: %s", strerror(-result));
}

static int serve(struct tfs_fuse_session *session, struct tfs_error *error)
{
    const char *mountpoint = session->options->mountpoint;
    struct fuse_session *fuse = create_fuse(session);
    if (fuse == NULL)
        return tfs_fail(error, EINVAL, "libfuse refused the options");
    int code = 0;
    if (fuse_set_signal_handlers(fuse) != 0 || fuse_session_mount(fuse, mountpoint) != 0) {
        code = tfs_fail(error, EIO,
                        "cannot mount on %s; a user other than root needs the package fuse3 and a "
                        "directory of their own, and a container needs --cap-add SYS_ADMIN",
                        mountpoint);
    } else {
        session->linger =
            (struct tfs_linger){session->fs->runtime, .device = fuse_session_fd(fuse)};
        code = tfs_interrupts_create(session->monitor.env, fuse_session_fd(fuse),
                                     &session->interrupts, error);
        code = code != 0 ? code : loop(fuse, session->options->idle_threads, error);
        tfs_interrupts_destroy(session->interrupts);
        fuse_session_unmount(fuse);
    }
    fuse_remove_signal_handlers(fuse);
    fuse_session_destroy(fuse);
    return code;
}

int tfs_mount_serve(struct tfs_client *client, const struct tfs_mount_options *options,
                    struct tfs_error *error)
{
    struct tfs_env *env = tfs_client_runtime(client)->env;
    struct tfs_fuse_session session = {.options = options};
    uint32_t mode = options->shared ? S_ISVTX | ACCESSPERMS : ACCESSPERMS & ~(S_IWGRP | S_IWOTH);
    tfs_monitor_init(&session.monitor, env);
    int code =
        tfs_fs_create(client, (struct tfs_ownership){getuid(), getgid(), mode}, &session.fs, error);
    if (code == 0)
        code = tfs_inodes_create(env, &session.inodes, error);
    if (code == 0)
        code = serve(&session, error);
    for (struct tfs_handle *handle = session.handles, *next; handle != NULL; handle = next) {
        next = handle->next;
        handle->destroy(handle);
    }
    tfs_inodes_destroy(session.inodes);
    tfs_fs_destroy(session.fs);
    return code;
}
