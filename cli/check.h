/* `tabletfs check DIR`. */
#pragma once

#include "base/error.h"

/* Prints a line for each damaged thing in a stopped node's directory, and is then EIO. */
int tfs_command_check(const char *directory, struct tfs_error *error);
