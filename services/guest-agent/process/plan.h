/* How a command is to be run: as whom, where, and with which variables. It touches no file. */
#pragma once

#include "services/guest-agent/guest/accounts.h"
#include "services/guest-agent/guest/defaults.h"

struct plan {
    char **argv;
    char **environment;
    char **programs; /* the paths to try, in order; all three end with NULL */
    const char *directory;
    bool directory_required; /* otherwise the process starts in / if it cannot be entered */
    struct user user;
    gid_t *groups;
    size_t group_count;
};

int plan_command(const Command *command, const struct defaults *defaults,
                 const struct accounts *accounts, pd_arena *arena, struct plan *plan,
                 pd_error *err);

/* The variables that every command gets, whoever runs it, ended by NULL. NULL on failure. */
char **plan_shared_environment(const struct defaults *defaults, pd_arena *arena, pd_error *err);
