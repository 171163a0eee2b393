#include "cli/port/ssh_files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/fleet/fleet.h"
#include "cli/fleet/process.h"
#include "cli/frame/output.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/port/ssh.h"

enum { ACCESS_FORMAT = 1, MAX_FILE_SIZE = 16384 };

static const char *default_dir(pd_arena *arena, pd_error *err)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    if (config && *config == '/')
        return pd_arena_format(arena, "%s/paddock/ssh", config);
    if (!pd_text_empty(home))
        return pd_arena_format(arena, "%s/.config/paddock/ssh", home);
    pd_error_set(err, PD_FAILED_PRECONDITION, "", "HOME is not set; name a folder with --ssh-dir");
    return NULL;
}

const char *ssh_identity_path(const ssh_files *files)
{
    return pd_arena_format(files->arena, "%s/id_ed25519", files->dir);
}

static const char *public_key_path(const ssh_files *files)
{
    return pd_arena_format(files->arena, "%s.pub", ssh_identity_path(files));
}

/* An editor opens several connections at once, so there is a lock. */
static int ensure_key(const ssh_files *files, pd_error *err)
{
    const char *path = ssh_identity_path(files);
    pd_autoclose int lock = open(files->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return pd_fail_errno(err, errno, "cannot lock %s", files->dir);
    if (access(path, F_OK) == 0)
        return 0;
    pd_autofree char *keygen = find_program("ssh-keygen");
    if (!keygen)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "ssh-keygen is missing; install OpenSSH's client (openssh-client)");
    const char *argv[] = {keygen, "-q",      "-t", "ed25519", "-N", "",
                          "-C",   "paddock", "-f", path,      NULL};
    return process_run(&(launch){.argv = argv}, NULL, err);
}

int ssh_files_open(ssh_files *files, const char *dir, pd_arena *arena, pd_error *err)
{
    if (!dir && !(dir = default_dir(arena, err)))
        return -1;
    *files = (ssh_files){absolute_path(arena, dir), arena};
    if (strpbrk(files->dir, "\"\\$\r\n"))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "OpenSSH cannot be given a path such as %s; name another with --ssh-dir",
                       files->dir);
    if (pd_directory_make(pd_arena_format(arena, "%s/known_hosts", files->dir), 0700, err) < 0 ||
        pd_directory_make(pd_arena_format(arena, "%s/access", files->dir), 0700, err) < 0)
        return -1;
    return ensure_key(files, err);
}

const char *ssh_public_key(const ssh_files *files, pd_error *err)
{
    pd_autobuffer pd_buffer line = {0};
    if (pd_file_read(AT_FDCWD, public_key_path(files), MAX_FILE_SIZE, &line, err) < 0)
        return NULL;
    return pd_arena_strdup(files->arena, pd_buffer_text(&line));
}

int ssh_save_host_key(const ssh_files *files, const char *id, const char *key, pd_error *err)
{
    if (!*key || pd_ssh_key_length(key) != strlen(key))
        return pd_fail(err, PD_INTERNAL, "the sandbox's host key is malformed");
    const char *path =
        pd_arena_format(files->arena, "%s/known_hosts/%s" SSH_HOST_SUFFIX, files->dir, id);
    const char *line = pd_arena_format(files->arena, "%s" SSH_HOST_SUFFIX " %s\n", id, key);
    return pd_file_replace(AT_FDCWD, path, line, strlen(line), 0600, false, err);
}

static const char *access_path(const ssh_files *files, const char *id)
{
    return pd_arena_format(files->arena, "%s/access/%s.json", files->dir, id);
}

int ssh_save_access(const ssh_files *files, const char *id, const ssh_access *access, pd_error *err)
{
    pd_auto(json_t) json_t *object = json_pack(
        "{si so so so}", "format", ACCESS_FORMAT, "url", cli_json_text(access->url), "accessToken",
        cli_json_text(access->token), "caFile", cli_json_text(access->ca_file));
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(object, PD_JSON_PRETTY, &text);
    return pd_file_replace(AT_FDCWD, access_path(files, id), text.data, text.length, 0600, true,
                           err);
}

int ssh_load_access(const ssh_files *files, const char *id, ssh_access *access, pd_error *err)
{
    const char *path = access_path(files, id);
    pd_autobuffer pd_buffer text = {0};
    pd_auto(json_t) json_t *object = NULL;
    if (pd_file_read(AT_FDCWD, path, MAX_FILE_SIZE, &text, err) < 0)
        return pd_wrap(err, "run 'paddock sandbox ssh-config %s' again", id);
    int format = 0;
    ssh_access read;
    if (pd_json_parse(text.data, text.length, &object, NULL) < 0 ||
        json_unpack(object, "{si ss ss ss}", "format", &format, "url", &read.url, "accessToken",
                    &read.token, "caFile", &read.ca_file) < 0 ||
        format != ACCESS_FORMAT)
        return pd_fail(err, PD_DATA_LOSS,
                       "%s is damaged, or from another version; run 'paddock sandbox ssh-config "
                       "%s' again",
                       path, id);
    *access = (ssh_access){pd_arena_strdup(files->arena, read.url),
                           pd_arena_strdup(files->arena, read.token),
                           pd_arena_strdup(files->arena, read.ca_file)};
    return 0;
}
