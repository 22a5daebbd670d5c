/* What the kernel is told. libfuse is handed its requests directly, with no mount. */
#include "fs/kernel/session.h"
#include "support/unit.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <unistd.h>

struct exchange {
    int result; /* of the handler's work */
    int told;   /* in the last reply */
};

static ssize_t read_nothing(int device, void *data, size_t size, void *context)
{
    (void)device, (void)data, (void)size, (void)context;
    return 0;
}

static ssize_t note_reply(int device, struct iovec *parts, int count, void *context)
{
    (void)device, (void)count;
    const struct fuse_out_header *header = parts[0].iov_base;
    ((struct exchange *)context)->told = -header->error;
    return header->len;
}

static void on_fsync(fuse_req_t fuse, fuse_ino_t inode, int data_only, struct fuse_file_info *info)
{
    (void)inode, (void)data_only, (void)info;
    tfs_reply(fuse, ((struct exchange *)fuse_req_userdata(fuse))->result);
}

static void ask(struct fuse_session *fuse, uint32_t opcode)
{
    struct {
        struct fuse_in_header header;
        struct fuse_init_in arguments; /* longer than FSYNC's, which can be anything */
    } request = {{.len = sizeof request, .opcode = opcode, .unique = 2},
                 {.major = FUSE_KERNEL_VERSION, .minor = FUSE_KERNEL_MINOR_VERSION}};
    fuse_session_process_buf(fuse, &(struct fuse_buf){.size = sizeof request, .mem = &request});
}

TEST(no_failure_is_told_as_one_that_the_kernel_takes_for_success)
{
    static const struct fuse_lowlevel_ops operations = {.fsync = on_fsync};
    static const struct fuse_custom_io io = {.read = read_nothing, .writev = note_reply};
    struct exchange exchange = {0};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    assert_int_equal(fuse_opt_add_arg(&arguments, "replies"), 0);
    struct fuse_session *fuse =
        fuse_session_new(&arguments, &operations, sizeof operations, &exchange);
    assert_non_null(fuse);
    assert_int_equal(fuse_session_custom_io(fuse, &io, open("/dev/null", O_RDWR | O_CLOEXEC)), 0);
    ask(fuse, FUSE_INIT);
    for (exchange.result = 0; exchange.result <= EHWPOISON; exchange.result++) {
        exchange.told = -1;
        ask(fuse, FUSE_FSYNC);
        assert_int_equal(exchange.told, exchange.result == ENOSYS ? EIO : exchange.result);
    }
    fuse_session_destroy(fuse);
    fuse_opt_free_args(&arguments);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_failure_is_told_as_one_that_the_kernel_takes_for_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
