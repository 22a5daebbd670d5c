/* Finding, preparing and unmounting the directory that a mount covers. */
#pragma once

#include "base/file.h"

/* Gives the absolute path of a directory to mount on. A mount there whose process has died is
 * detached, and one that works is EBUSY. It also fails if this user cannot use FUSE. */
int tfs_mountpoint_prepare(const char *given, struct tfs_path *path, struct tfs_error *error);

/* `tabletfs unmount`: returns once the process that served the mount has ended. */
int tfs_command_unmount(const char *mountpoint, struct tfs_error *error);

/* Gives the absolute path of a tabletfs mount that works. */
int tfs_mountpoint_find(const char *given, struct tfs_path *path, struct tfs_error *error);
