/* What the file calls share: whom they act for, how they describe a file, and how they fail. */
#pragma once

#include "services/guest-agent/call/messages.h"
#include "services/guest-agent/guest/accounts.h"

/* The start of the name that a file has for a moment, before it replaces another. */
#define TEMPORARY_PREFIX ".paddock-upload-"

struct actor {
    struct accounts accounts;
    struct user user;
};

/* "cannot <verb> '<path>': <cause>", with the reason that suits `errnum`. It is -1. */
int file_fail(pd_error *err, int errnum, const char *verb, const char *path);

/* For calls that change a file, where an empty path must not stand for the home. */
int file_require_path(ProtobufCBinaryData path, const char *field, pd_error *err);

FileInfo *file_describe(const struct accounts *accounts, const char *path, pd_arena *arena,
                        pd_error *err);

/* Makes the directory and its parents, for the user to own. 1 if it was made, 0 if it was there. */
int file_make_directories(const struct user *user, const char *path, pd_arena *arena,
                          pd_error *err);
