/* What the guest agent reads in a user's image. If it died of any, so would the sandbox. */
#include "services/guest-agent/boot/modules.h"
#include "services/guest-agent/egress/containers.h"
#include "services/guest-agent/guest/accounts.h"
#include "services/guest-agent/guest/hostname.h"
#include "services/guest-agent/monitor/redact.h"
#include "tests/fuzz/support/messages.h"

/* A line with a user, /etc/passwd, and after "%%" /etc/group. */
static bool accounts(fuzz_bytes input, pd_arena *arena)
{
    const char *wanted = fuzz_line(&input, arena);
    char *passwd = fuzz_text(fuzz_part(&input), arena);
    const struct accounts all = accounts_parse(passwd, fuzz_text(input, arena), arena);
    struct user user;
    pd_error err = {0};
    if (accounts_find_user(&all, wanted, &user, &err) < 0)
        return fuzz_refused(&err);
    /* To setresuid, -1 means to stay root. */
    require(user.uid != (uid_t)-1 && user.gid != (gid_t)-1 && user.name && user.home);
    size_t count;
    const gid_t *groups = accounts_groups_of(&all, &user, &count, arena);
    require(count >= 1 && groups[0] == user.gid);
    const char *name = account_name(all.users, user.uid, arena);
    require(*name && pd_utf8_valid(name, strlen(name)));
    return true;
}

/* /etc/hosts. A fork's name takes the place of its parent's. */
static bool hosts(fuzz_bytes input, pd_arena *arena)
{
    const char *text = fuzz_text(input, arena);
    pd_autobuffer pd_buffer parent = {0}, child = {0}, direct = {0};
    hosts_with_name(text, "parent", &parent);
    hosts_with_name(pd_buffer_text(&parent), "child", &child);
    hosts_with_name(text, "child", &direct);
    require(fuzz_equal(fuzz_view(&child), fuzz_view(&direct)));
    return true;
}

/* A line with a module's name, and depmod's three files with "%%" between them. */
static bool modules(fuzz_bytes input, pd_arena *arena)
{
    const char *name = fuzz_line(&input, arena);
    struct module_index index = {fuzz_text(fuzz_part(&input), arena)};
    index.aliases = fuzz_text(fuzz_part(&input), arena);
    index.soft_dependencies = fuzz_text(input, arena);
    const struct module_file *first = modules_resolve(&index, name, arena);
    for (const struct module_file *file = first; file; file = file->next) {
        require(strstr(index.dependencies, file->path));
        for (const struct module_file *later = file->next; later; later = later->next)
            require(strcmp(file->path, later->path) != 0);
    }
    return first;
}

static bool container(fuzz_bytes input, pd_arena *arena)
{
    const char *text = fuzz_text(input, arena);
    pd_autobuffer pd_buffer out = {0};
    pd_error err = {0};
    if (container_add_trust(text, !strstr(text, "process"), &out, &err) < 0)
        return fuzz_refused(&err);
    require(out.length >= 2 && out.data[0] == '{' && !memchr(out.data, '\0', out.length));
    return true;
}

/* A line with a variable's value, and what a command has printed. */
static bool output(fuzz_bytes input, pd_arena *arena)
{
    pd_string_pair variable = {.key = "NAME", .value = fuzz_line(&input, arena)};
    const pd_string_map environment = {1, &(pd_string_pair *){&variable}};
    const char *text = pd_arena_copy(arena, input.data, input.length);
    const char *shown = redact(text, input.length, input.length % 2, &environment, 1, arena);
    if (strlen(variable.value) < MIN_REDACTED_LENGTH || strpbrk(variable.value, "\r?${}NAME"))
        return false; /* what is put in place of a value could spell it */
    require(!strstr(shown, variable.value));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"accounts", accounts}, {"hosts", hosts},
                                      {"modules", modules},   {"container", container},
                                      {"output", output},     {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("guest_files", fuzz_one)
