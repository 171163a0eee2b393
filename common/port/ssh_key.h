#pragma once

#include <stddef.h>

/* The length of the "<type> <base64>" with which a line of a `.pub` file starts, or 0 if `line` is
 * no such line. That much of it is safe in OpenSSH's files and options. */
size_t pd_ssh_key_length(const char *line);
