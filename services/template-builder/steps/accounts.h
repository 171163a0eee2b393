/* A sandbox's users and groups, by their files: an image need not have useradd or getent. */
#pragma once

#include "services/template-builder/steps/guest.h"

struct owner {
    uint32_t uid;
    uint32_t gid;
};

/* "user" or "user:group", as names or numbers. With no group, a name has its own, and a number the
 * same number. */
int accounts_find_owner(struct guest *guest, const char *name, struct owner *owner, pd_error *err);

/* Adds a user that is missing, with a group and a home of its own. A number needs nothing. */
int accounts_ensure_user(struct guest *guest, const char *name, pd_error *err);

/* Where that puts a user's home. */
const char *accounts_usual_home(const char *name, pd_arena *arena);
