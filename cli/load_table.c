#include "cli/load_table.h"

#include "fs/mount.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_mounted(const char *directory, const char *given, struct tfs_error *error)
{
    int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return tfs_fail(error, errno, "%s: %s", given, strerror(errno));
    bool mounted = ioctl(descriptor, TFS_IOCTL_PROCESS) > 0;
    close(descriptor);
    if (!mounted)
        return tfs_fail(error, ENOTDIR, "%s is not a table in a tabletfs mount", given);
    return 0;
}

int tfs_load_table_prepare(const char *directory, struct tfs_path *made, struct tfs_error *error)
{
    struct tfs_path found;
    struct tfs_path missing = {""};
    TFS_TRY(tfs_path_format(&found, error, "%s", directory));
    while (access(found.text, F_OK) != 0 && errno == ENOENT && strcmp(found.text, ".") != 0) {
        struct tfs_path child = missing = found;
        TFS_TRY(tfs_path_format(&found, error, "%s", dirname(child.text)));
    }
    TFS_TRY(check_mounted(found.text, directory, error));
    if (missing.text[0] == '\0')
        return 0;
    if (mkdir(missing.text, ACCESSPERMS) == 0)
        *made = missing;
    else if (errno != EEXIST)
        return tfs_fail(error, errno, "cannot make the table %s: %s", missing.text,
                        strerror(errno));
    return 0;
}
