/* What the CLI keeps for SSH, in a folder that only its user can read:
 *
 *   id_ed25519        the key that it logs in with
 *   known_hosts/HOST  a sandbox's host key, written anew for each connection
 *   access/ID.json    where a sandbox is and its access token, for editors */
#pragma once

#include "common/base/arena.h"

#define SSH_HOST_SUFFIX ".paddock"

typedef struct ssh_files {
    const char *dir; /* absolute, and with nothing that OpenSSH's quotes cannot hold */
    pd_arena *arena; /* for all text that is returned */
} ssh_files;

/* Opens `dir`, or else $XDG_CONFIG_HOME/paddock/ssh, and makes it and the key if need be. */
int ssh_files_open(ssh_files *files, const char *dir, pd_arena *arena, pd_error *err);

const char *ssh_identity_path(const ssh_files *files);
const char *ssh_public_key(const ssh_files *files, pd_error *err);

/* `id` must be a valid one. `key` is the sandbox's word. */
int ssh_save_host_key(const ssh_files *files, const char *id, const char *key, pd_error *err);

typedef struct ssh_access {
    const char *url;
    const char *token;
    const char *ca_file; /* may be empty */
} ssh_access;

int ssh_save_access(const ssh_files *files, const char *id, const ssh_access *access,
                    pd_error *err);
int ssh_load_access(const ssh_files *files, const char *id, ssh_access *access, pd_error *err);
