/* The settings with which OpenSSH's client reaches a sandbox. */
#pragma once

#include "cli/port/ssh_files.h"

typedef struct ssh_entry {
    const char *user;
    const char *program;   /* the CLI's path */
    const char *state_dir; /* may be NULL */
    bool saved;            /* it uses the saved access, and not the environment */
} ssh_entry;

/* Lines of ssh_config without their ends, followed by NULL; or NULL. The user's name may be the
 * sandbox's word. */
const char **ssh_entry_lines(const ssh_entry *entry, const ssh_files *files, pd_error *err);
