/* `paddock credentials`: the keys of a fleet that something else starts, laid out as a local one's.
 */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/fleet/secrets.h"
#include "cli/frame/output.h"
#include "common/base/file.h"

static int equip_broker(const member *m, pd_error *err)
{
    /* The certificate comes last. With one, it may have run, and a lost key must not be replaced.
     */
    bool is_new = access(member_file(m, TLS_CERT_FILE), F_OK) < 0 &&
                  access(member_file(m, MASTER_KEY_FILE), F_OK) < 0;
    if (is_new && secrets_add_master_key(m, err) < 0)
        return -1;
    return secrets_share_grant_public_key(m, err);
}

static const struct holder {
    const member_kind *kind;
    int (*equip)(const member *m, pd_error *err); /* with more than a certificate; may be NULL */
} holders[] = {
    {&postgres_kind},
    {&nats_kind},
    {&broker_kind, equip_broker},
    {&store_kind, secrets_share_grant_public_key},
    {&governor_kind, secrets_equip_governor},
    {&scheduler_kind, secrets_equip_scheduler},
    {&builder_kind},
    {&tools_kind},
    {&gateway_kind},
};

/* Another authority would cut off every host and service that has a certificate of the first. */
static int check_folder(const fleet *f, pd_error *err)
{
    if (f->exists)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s holds a fleet of 'paddock up', which keeps its own keys", f->dir);
    if (access(fleet_path(f, "services"), F_OK) == 0 &&
        access(fleet_path(f, "secrets/" SECRET_AUTHORITY), F_OK) < 0)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s has services/, but no secrets/" SECRET_AUTHORITY
                       " that you can read; run this where the credentials were made",
                       f->dir);
    return 0;
}

/* A restored backup's folder is root's alone, and the services must be able to pass through it. */
static int prepare_folder(const fleet *f, pd_error *err)
{
    const account self = {geteuid(), getegid()};
    if (make_owned_directory(fleet_path(f, "secrets"), self, 0700, err) < 0)
        return -1;
    struct stat status;
    if (self.uid == 0 && (stat(f->dir, &status) < 0 ||
                          chmod(f->dir, (status.st_mode & ALLPERMS) | S_IXGRP | S_IXOTH) < 0))
        return pd_fail_errno(err, errno, "cannot let the services into %s", f->dir);
    return 0;
}

/* Gives the service those of its files that were restored, or copied in by hand. */
static int hand_over(const member *m, pd_error *err)
{
    account reader;
    size_t count;
    char **names = pd_directory_list(AT_FDCWD, member_file(m, ""), m->fleet->arena, &count, err);
    if (!names || account_ensure(m->user, &reader, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const char *path = member_file(m, names[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            (chown(path, 0, reader.gid) < 0 || chmod(path, 0640) < 0))
            return pd_fail_errno(err, errno, "cannot set the owner of %s", path);
    }
    return 0;
}

static int make_credentials(const fleet *f, pd_error *err)
{
    if (check_folder(f, err) < 0 || prepare_folder(f, err) < 0 ||
        secrets_ensure(f, false, err) < 0 ||
        pd_directory_make(fleet_path(f, "services"), 0755, err) < 0)
        return -1;
    for (const struct holder *each = holders; each < holders + PD_COUNT(holders); each++) {
        member m = member_of(f, each->kind, 0);
        if (geteuid() != 0)
            m.user = NULL;
        if ((each->equip && each->equip(&m, err) < 0) || secrets_certify(&m, err) < 0 ||
            (m.user && hand_over(&m, err) < 0))
            return pd_wrap(err, "%s", m.name);
    }
    return 0;
}

static int run_credentials(cli_call *call, pd_error *err)
{
    fleet f;
    umask(022);
    if (!*call->operands[0])
        return cli_misuse(call, "name a folder for the credentials", err);
    if (fleet_open(&f, call->operands[0], call->arena, err) < 0 || make_credentials(&f, err) < 0)
        return -1;
    const char *key_file = fleet_path(&f, "secrets/" SECRET_OPERATOR_KEY);
    if (call->json)
        cli_print_json(stdout, json_pack("{s:o}", "operatorKeyFile", cli_json_text(key_file)));
    else
        cli_line(stdout, "The credentials are in %s, and the operator's API key in %s.", f.dir,
                 key_file);
    return 0;
}

const cli_command credentials_command = {
    .name = "credentials",
    .summary = "Make the keys and certificates for Compose, systemd or Kubernetes",
    .details = "Each service gets a folder below DIR/services, which for root's run only the\n"
               "service's account can read. Another run keeps every key, and replaces the\n"
               "certificates that are near their end.",
    .operands = "DIR",
    .example = "sudo paddock credentials /etc/paddock",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_credentials,
};
