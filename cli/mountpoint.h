/* Finding, preparing and unmounting the directory that a mount covers. */
#pragma once

#include "base/file.h"

/* Gives the absolute path of a directory to mount on. A mount there whose process has died is
 * detached, and one that works is EBUSY. */
int tfs_mountpoint_prepare(const char *given, struct tfs_path *path, struct tfs_error *error);

/* `tabletfs unmount`: returns once the process that served the mount has ended. */
int tfs_command_unmount(const char *mountpoint, struct tfs_error *error);

/* `tabletfs status`: prints the health of the cluster, and fails if something is wrong with it. */
int tfs_command_status(const char *mountpoint, struct tfs_error *error);
