#include "services/guest-agent/guest/accounts.h"

#include <string.h>

#include "common/base/file.h"
#include "common/base/reason.h"
#include "common/base/text.h"

#define MAX_FILE_SIZE (4 * PD_MIB)
enum { NAME, ID = 2, USER_GROUP = 3, GROUP_MEMBERS = 3, USER_HOME = 5, FIELD_COUNT = 7 };

static bool parse_id(const char *text, uint32_t *id)
{
    uint64_t value;
    /* The highest number means "no change" to the kernel. */
    if (pd_parse_unsigned(text, UINT32_MAX - 1, &value, NULL) < 0)
        return false;
    *id = (uint32_t)value;
    return true;
}

static bool parse_line(char *line, bool is_user, struct account *account)
{
    const char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = line ? strsep(&line, ":") : "";
    *account = (struct account){
        .name = fields[NAME],
        .home = fields[USER_HOME][0] == '/' ? fields[USER_HOME] : "/",
        .members = fields[GROUP_MEMBERS],
    };
    return account->name[0] && account->name[0] != '#' && parse_id(fields[ID], &account->id) &&
           (!is_user || parse_id(fields[USER_GROUP], &account->group));
}

static struct account *parse_file(char *text, bool is_user, pd_arena *arena)
{
    struct account *first = NULL;
    struct account **last = &first;
    for (char *line; (line = strtok_r(text, "\r\n", &text));) {
        struct account *account = pd_arena_new(arena, struct account);
        if (parse_line(line, is_user, account)) {
            *last = account;
            last = &account->next;
        }
    }
    return first;
}

struct accounts accounts_parse(char *passwd, char *group, pd_arena *arena)
{
    return (struct accounts){parse_file(passwd, true, arena), parse_file(group, false, arena),
                             arena};
}

static char *read_text(const char *path, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    if (pd_file_read(AT_FDCWD, path, MAX_FILE_SIZE, &text, NULL) < 0)
        pd_buffer_truncate(&text, 0);
    return pd_arena_copy(arena, text.data, text.length);
}

struct accounts accounts_load(pd_arena *arena)
{
    return accounts_parse(read_text("/etc/passwd", arena), read_text("/etc/group", arena), arena);
}

static const struct account *find_id(const struct account *account, uint32_t id)
{
    while (account && account->id != id)
        account = account->next;
    return account;
}

static const struct account *find_name(const struct account *account, const char *name)
{
    while (account && strcmp(account->name, name) != 0)
        account = account->next;
    return account;
}

/* Root and numbers need no entry. `*id` is set either way. */
static bool find(const struct account *list, const char *name, const struct account **account,
                 uint32_t *id)
{
    *account = find_name(list, name);
    *id = *account ? (*account)->id : 0;
    if (!*account && strcmp(name, "root") != 0 && !parse_id(name, id))
        return false;
    if (!*account)
        *account = find_id(list, *id);
    return true;
}

int accounts_find_user(const struct accounts *accounts, const char *wanted, struct user *user,
                       pd_error *err)
{
    char *name = pd_arena_strdup(accounts->arena, wanted);
    char *group = strchrnul(name, ':');
    if (*group)
        *group++ = '\0';
    const struct account *account;
    uint32_t id;
    if (!find(accounts->users, name, &account, &id))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_USER_NOT_FOUND,
                              "the sandbox has no user '%s'; add it with useradd, or use root",
                              name);
    *user = account ? (struct user){account->name, account->home, id, account->group}
                    : (struct user){name, "/", id, 0};
    user->group_given = *group != '\0';
    if (user->group_given && !find(accounts->groups, group, &account, &user->gid))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_USER_NOT_FOUND,
                              "the sandbox has no group '%s'; add it with groupadd", group);
    return 0;
}

static bool lists(const char *members, const char *name)
{
    size_t length = strlen(name);
    while (*members) {
        const char *end = strchrnul(members, ',');
        if ((size_t)(end - members) == length && memcmp(members, name, length) == 0)
            return true;
        members = *end ? end + 1 : end;
    }
    return false;
}

gid_t *accounts_groups_of(const struct accounts *accounts, const struct user *user, size_t *count,
                          pd_arena *arena)
{
    pd_autobuffer pd_buffer ids = {0};
    pd_buffer_append(&ids, &user->gid, sizeof(gid_t));
    for (const struct account *group = accounts->groups; group; group = group->next)
        if (!user->group_given && group->id != user->gid && lists(group->members, user->name))
            pd_buffer_append(&ids, &group->id, sizeof(gid_t));
    *count = ids.length / sizeof(gid_t);
    return (gid_t *)pd_arena_copy(arena, ids.data, ids.length);
}

char *account_name(const struct account *list, uint32_t id, pd_arena *arena)
{
    const struct account *account = find_id(list, id);
    char *name = account ? pd_arena_strdup(arena, account->name) : pd_arena_format(arena, "%u", id);
    pd_utf8_repair(name);
    return name;
}
