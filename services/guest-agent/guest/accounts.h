/* Users and groups, read from the guest's own files: a static program has no name service. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/arena.h"

/* A line of either file. */
struct account {
    struct account *next;
    const char *name;
    uint32_t id;
    uint32_t group;      /* of a user */
    const char *home;    /* of a user */
    const char *members; /* of a group */
};

struct accounts {
    struct account *users;
    struct account *groups;
    pd_arena *arena;
};

struct user {
    const char *name;
    const char *home;
    uid_t uid;
    gid_t gid;
    bool group_given;
};

/* Cuts up the texts of /etc/passwd and /etc/group, and skips lines that it cannot read. */
struct accounts accounts_parse(char *passwd, char *group, pd_arena *arena);
/* A file that cannot be read counts as empty. */
struct accounts accounts_load(pd_arena *arena);

/* USER or USER:GROUP, each a name or a number, as in an image's configuration. Root and numbers
 * need no entry. A user without one is in group 0, which images that run as a number count on. */
int accounts_find_user(const struct accounts *accounts, const char *wanted, struct user *user,
                       pd_error *err);

/* The user's own group, then unless that was given, those that list it as a member. */
gid_t *accounts_groups_of(const struct accounts *accounts, const struct user *user, size_t *count,
                          pd_arena *arena);

/* The name of `id` among the users or the groups, or else the number, as valid UTF-8. */
char *account_name(const struct account *list, uint32_t id, pd_arena *arena);
