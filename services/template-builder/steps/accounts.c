#include "services/template-builder/steps/accounts.h"

#include <ctype.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/template-builder/steps/files.h"

#define USERS "/etc/passwd"
#define GROUPS "/etc/group"
#define PASSWORDS "/etc/shadow"
enum { ID_FIELD = 2, GROUP_FIELD = 3, FIRST_ID = 1000, LAST_ID = 60000, MAX_NAME = 32 };

static bool parse_id(const char *text, size_t length, uint32_t *id)
{
    pd_autofree char *digits = pd_strndup(text, length);
    uint64_t value;
    if (pd_parse_unsigned(digits, UINT32_MAX - 1, &value, NULL) < 0)
        return false;
    *id = (uint32_t)value;
    return true;
}

static bool read_field(const char *line, unsigned field, uint32_t *id)
{
    for (; field > 0; field--) {
        line += strcspn(line, ":\n");
        if (*line++ != ':')
            return false;
    }
    return parse_id(line, strcspn(line, ":\r\n"), id);
}

/* NULL after the last. */
static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end ? end + 1 : NULL;
}

/* `text` may be NULL. */
static bool find_id(const char *text, const char *name, unsigned field, uint32_t *id)
{
    for (const char *line = text; line; line = next_line(line)) {
        const char *rest = pd_text_after(line, name);
        if (rest && *rest == ':' && read_field(line, field, id))
            return true;
    }
    return false;
}

/* Fills `own_group` too, unless that is NULL. */
static int look_up(struct guest *guest, const char *file, const char *name, uint32_t *id,
                   uint32_t *own_group, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    *id = 0;
    if (strcmp(name, "root") == 0 || parse_id(name, strlen(name), id)) {
        if (own_group)
            *own_group = *id;
        return 0;
    }
    char *text;
    if (guest_read_text(guest, file, &arena, &text, err) < 0)
        return -1;
    if (find_id(text, name, ID_FIELD, id) &&
        (!own_group || find_id(text, name, GROUP_FIELD, own_group)))
        return 0;
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_USER_NOT_FOUND,
                          "%s has no '%.100s'; add it in an earlier step, or give a number", file,
                          name);
}

int accounts_find_owner(struct guest *guest, const char *name, struct owner *owner, pd_error *err)
{
    pd_autofree char *user = pd_strdup(name);
    char *group = user;
    strsep(&group, ":");
    if (look_up(guest, USERS, *user ? user : "root", &owner->uid, &owner->gid, err) < 0)
        return -1;
    return pd_text_empty(group) ? 0 : look_up(guest, GROUPS, group, &owner->gid, NULL, err);
}

const char *accounts_usual_home(const char *name, pd_arena *arena)
{
    int length = (int)strcspn(name, ":");
    const char *home = pd_arena_format(arena, "/home/%.*s", length, name);
    bool is_root = length == 0 || strcmp(home, "/home/root") == 0 || strcmp(home, "/home/0") == 0;
    return is_root ? "/root" : home;
}

static bool is_user_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            return false;
    return strlen(name) <= MAX_NAME && (isalpha((unsigned char)*name) || *name == '_');
}

/* The first id for people that is above all those in `text`, and at least `least`. */
static uint32_t id_after(const char *text, uint32_t least)
{
    uint32_t id;
    for (const char *line = text; line; line = next_line(line))
        if (read_field(line, ID_FIELD, &id) && id >= least && id < LAST_ID)
            least = id + 1;
    return least;
}

/* `text` is what the file holds. */
static int append_line(struct guest *guest, const char *path, const char *text, const char *line,
                       pd_error *err)
{
    bool is_open = *text && text[strlen(text) - 1] != '\n';
    pd_autofree char *longer = pd_format("%s%s%s\n", text, is_open ? "\n" : "", line);
    return guest_write_text(guest, path, 0, longer, err);
}

static int add_user(struct guest *guest, const char *name, const char *users, pd_arena *arena,
                    pd_error *err)
{
    char *groups;
    char *passwords;
    int has_bash = guest_has_file(guest, "/bin/bash", err);
    if (has_bash < 0 || guest_read_text(guest, GROUPS, arena, &groups, err) < 0 ||
        guest_read_text(guest, PASSWORDS, arena, &passwords, err) < 0)
        return -1;
    uint32_t uid = id_after(groups, id_after(users, FIRST_ID));
    uint32_t gid = uid;
    if (!find_id(groups, name, ID_FIELD, &gid) &&
        append_line(guest, GROUPS, groups ? groups : "root:x:0:",
                    pd_arena_format(arena, "%s:x:%u:", name, gid), err) < 0)
        return -1;
    intmax_t today = pd_wall_ms() / (24 * 3600 * 1000);
    if (passwords &&
        append_line(guest, PASSWORDS, passwords,
                    pd_arena_format(arena, "%s:*:%jd:0:99999:7:::", name, today), err) < 0)
        return -1;
    const char *home = accounts_usual_home(name, arena);
    const char *line = pd_arena_format(arena, "%s:%s:%u:%u::%s:%s", name, passwords ? "x" : "*",
                                       uid, gid, home, has_bash ? "/bin/bash" : "/bin/sh");
    if (append_line(guest, USERS, users ? users : "root:*:0:0::/root:/bin/sh", line, err) < 0 ||
        guest_make_directory(guest, "/home", "root", err) < 0)
        return -1;
    return guest_make_directory(guest, home, name, err);
}

int accounts_ensure_user(struct guest *guest, const char *name, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *user = pd_arena_copy(&arena, name, strcspn(name, ":"));
    uint32_t id;
    char *users;
    if (strcmp(user, "root") == 0 || parse_id(user, strlen(user), &id))
        return 0;
    if (guest_read_text(guest, USERS, &arena, &users, err) < 0)
        return -1;
    if (find_id(users, user, ID_FIELD, &id))
        return 0;
    if (!is_user_name(user))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.100s' cannot name a user: use up to %d letters, digits and ._-", user,
                       MAX_NAME);
    return add_user(guest, user, users, &arena, err);
}
