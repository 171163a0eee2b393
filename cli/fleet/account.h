/* The system users that the fleet's members run as, and files that belong to them. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

typedef struct account {
    uid_t uid;
    gid_t gid;
} account;

/* Looks the user up, after adding it with a group of its own if it is missing. */
int account_ensure(const char *name, account *out, pd_error *err);

/* Makes the directory if it is missing, and sets its owner and mode. */
int make_owned_directory(const char *path, account owner, mode_t mode, pd_error *err);

int require_root(const char *command, pd_error *err);
