#include "services/guest-agent/port/sshd_options.h"

#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/port/ssh.h"

static const char *const fixed_options[] = {
    "AuthenticationMethods=publickey",
    "AuthorizedKeysFile=none",
    "AuthorizedKeysCommandUser=root",
    "PermitRootLogin=prohibit-password",
    "Subsystem=sftp internal-sftp",
    "AcceptEnv=*",
    "MaxSessions=256",
    "StreamLocalBindUnlink=yes",
    "PrintMotd=no",
    "LogLevel=ERROR",
};

static void append_quoted(pd_buffer *option, const char *text)
{
    pd_buffer_append_text(option, " \"");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            pd_buffer_append_text(option, "\\");
        pd_buffer_append(option, text, 1);
    }
    pd_buffer_append_text(option, "\"");
}

/* sshd hands none of its own variables on, and heeds only one SetEnv. */
static char *set_env(char *const *environment, pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer option = {0};
    size_t count = 0;
    for (; environment[count]; count++)
        append_quoted(&option, environment[count]);
    if (count <= SSHD_MAX_VARIABLES && option.length <= SSHD_MAX_VARIABLE_BYTES)
        return pd_arena_format(arena, "SetEnv%s", pd_buffer_text(&option));
    pd_error_set(err, PD_FAILED_PRECONDITION, "",
                 "the sandbox has %zu variables of %zu KiB, and SSH can carry %d of %zu KiB; use "
                 "'paddock sandbox shell'",
                 count, option.length / PD_KIB, SSHD_MAX_VARIABLES,
                 SSHD_MAX_VARIABLE_BYTES / PD_KIB);
    return NULL;
}

/* `useradd` leaves an account so. sshd then refuses even a key, unless it goes through PAM, which
 * is slower. */
static bool has_locked_password(const char *shadow, const char *user, pd_arena *arena)
{
    const char *entry = pd_arena_format(arena, "\n%s:!", user);
    return pd_text_after(shadow, entry + 1) || strstr(shadow, entry);
}

static int check_login(const char *public_key, const char *user, pd_error *err)
{
    if (pd_ssh_key_length(public_key) == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "public_key must be a line of a .pub file, as in 'ssh-ed25519 AAAA...'");
    return pd_ssh_check_user(user, err);
}

char **sshd_options(const char *public_key, const struct plan *plan, const char *shadow,
                    pd_arena *arena, pd_error *err)
{
    const char *user = plan->user.name;
    const char *key = pd_text_unmarked(public_key);
    key += strspn(key, " \t\r\n");
    char *variables =
        check_login(key, user, err) < 0 ? NULL : set_env(plan->environment, arena, err);
    if (!variables)
        return NULL;
    char *const own_options[] = {
        variables,
        pd_arena_format(arena, "AllowUsers=%s", user),
        /* So the key is in no file, and is gone with the connection. */
        pd_arena_format(arena, "AuthorizedKeysCommand=/bin/echo %.*s", (int)pd_ssh_key_length(key),
                        key),
        has_locked_password(shadow, user, arena) ? "UsePAM=yes" : NULL,
        NULL,
    };
    char **options = pd_arena_alloc(arena, sizeof fixed_options + sizeof own_options);
    memcpy(options, fixed_options, sizeof fixed_options);
    memcpy(options + PD_COUNT(fixed_options), own_options, sizeof own_options);
    return options;
}
