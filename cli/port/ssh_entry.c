#include "cli/port/ssh_entry.h"

#include <string.h>

#include "cli/frame/output.h"
#include "common/port/ssh.h"

/* OpenSSH expands what starts with a percent sign. */
static const char *without_tokens(const char *text, pd_arena *arena)
{
    pd_autobuffer pd_buffer plain = {0};
    for (; *text; text++)
        pd_buffer_printf(&plain, *text == '%' ? "%%%c" : "%c", *text);
    return pd_arena_strdup(arena, pd_buffer_text(&plain));
}

static void add_word(pd_buffer *command, const char *before, const char *word, pd_arena *arena)
{
    pd_buffer_append_text(command, before);
    cli_shell_quote(command, without_tokens(word, arena));
}

static const char *proxy_command(const ssh_entry *entry, const ssh_files *files)
{
    pd_autobuffer pd_buffer command = {0};
    add_word(&command, "ProxyCommand ", entry->program, files->arena);
    add_word(&command, " sandbox ssh-proxy --ssh-dir ", files->dir, files->arena);
    if (entry->state_dir)
        add_word(&command, " --state-dir ", entry->state_dir, files->arena);
    return pd_arena_format(files->arena, "%s%s --user '%%r' '%%h'", pd_buffer_text(&command),
                           entry->saved ? " --saved" : "");
}

const char **ssh_entry_lines(const ssh_entry *entry, const ssh_files *files, pd_error *err)
{
    pd_arena *arena = files->arena;
    const char *command = proxy_command(entry, files);
    if (pd_ssh_check_user(entry->user, err) < 0)
        return NULL;
    if (strpbrk(command, "\r\n")) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "OpenSSH cannot take a path with a line break");
        return NULL;
    }
    const char *lines[] = {
        pd_arena_format(arena, "User %s", entry->user),
        command,
        pd_arena_format(arena, "IdentityFile \"%s\"",
                        without_tokens(ssh_identity_path(files), arena)),
        "IdentitiesOnly yes",
        pd_arena_format(arena, "UserKnownHostsFile \"%s/known_hosts/%%h\"",
                        without_tokens(files->dir, arena)),
        "StrictHostKeyChecking yes",
        "UpdateHostKeys no",
        "Port 22",
        /* Whatever is set for all hosts: a sandbox is not to be trusted with these. */
        "ForwardAgent no",
        "ForwardX11 no",
        "PreferredAuthentications publickey",
        NULL,
    };
    return (const char **)pd_arena_copy(arena, lines, sizeof lines);
}
