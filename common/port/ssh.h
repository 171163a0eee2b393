/* Text that goes into OpenSSH's files and options. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"

/* The length of the "<type> <base64>" with which a line of a `.pub` file starts, or 0 if `line` is
 * no such line. That much of it is safe there. */
size_t pd_ssh_key_length(const char *line);

/* Fails on a name that would be a pattern, an option or a quote to OpenSSH or to a shell. */
int pd_ssh_check_user(const char *name, pd_error *err);
