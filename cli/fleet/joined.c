#include "cli/fleet/joined.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/enrolment/renewer.h"
#include "common/json/json.h"

#define CA_FILE "join/ca.crt"
#define GRANT_FILE "join/grant.pub"
#define MAX_SETTINGS_SIZE (64 * PD_KIB)

static const char *credential_path(const fleet *f, const member_kind *kind)
{
    return fleet_path(f, "join/%s/credential.pem", kind->name);
}

static const char *settings_path(const fleet *f, const member_kind *kind)
{
    return fleet_path(f, "join/%s.yaml", kind->name);
}

pd_tls_files joined_tls(const fleet *f)
{
    const char *credential = credential_path(f, &worker_kind);
    return (pd_tls_files){fleet_path(f, CA_FILE), credential, credential};
}

int joined_read_settings(const member *m, pd_buffer *config, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    char **lines =
        pd_file_read_lines(settings_path(m->fleet, m->kind), MAX_SETTINGS_SIZE, &arena, err);
    for (char **line = lines; line && *line; line++)
        pd_buffer_printf(config, "%s\n", *line);
    return lines ? 0 : -1;
}

/* A JSON string is one of YAML too, whatever the scheduler has put in it. */
static void set(pd_buffer *settings, const char *key, const char *value)
{
    pd_auto(json_t) json_t *text = json_string(value);
    pd_autofree char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    pd_buffer_printf(settings, "%s: %s\n", key, quoted);
}

static void write_shared(const fleet *f, const member_kind *kind, const admission *got,
                         pd_buffer *settings)
{
    set(settings, "tls.ca_file", fleet_path(f, CA_FILE));
    set(settings, "tls.cert_file", credential_path(f, kind));
    set(settings, "tls.key_file", credential_path(f, kind));
    set(settings, "tls.renew", "true");
    set(settings, "scheduler.address", got->invitation->scheduler_address);
    set(settings, "broker.address", got->answer->broker_address);
    set(settings, "governor.address", got->answer->governor_address);
    if (kind == &egress_kind)
        set(settings, "tools.address", got->answer->tools_address);
}

static int publish(const char *path, const char *text, pd_error *err)
{
    return pd_file_replace(AT_FDCWD, path, text, strlen(text), 0644, true, err);
}

/* The folder is handed over last, so that root never writes where the service can. */
static int save_service(const fleet *f, const member_kind *kind, pd_credential credential,
                        account owner, const pd_buffer *settings, pd_error *err)
{
    const char *folder = fleet_path(f, "join/%s", kind->name);
    const char *own = credential_path(f, kind), *yaml = settings_path(f, kind);
    if (pd_tree_remove(AT_FDCWD, folder, err) < 0 || pd_directory_make(folder, 0700, err) < 0 ||
        pd_credential_save(own, credential.certificate, credential.key, err) < 0 ||
        pd_file_replace(AT_FDCWD, yaml, settings->data, settings->length, 0640, true, err) < 0)
        return -1;
    if (chown(own, owner.uid, owner.gid) < 0 || chown(yaml, 0, owner.gid) < 0)
        return pd_fail_errno(err, errno, "cannot hand %s to its service", folder);
    return make_owned_directory(folder, owner, 0700, err);
}

int joined_save(const fleet *f, const admission *got, pd_error *err)
{
    const Paddock__Internal__V1__JoinFleetResponse *answer = got->answer;
    pd_autobuffer pd_buffer worker = {0}, egress = {0};
    write_shared(f, &egress_kind, got, &egress);
    write_shared(f, &worker_kind, got, &worker);
    set(&worker, "store.address", answer->store_address);
    set(&worker, "nats.url", answer->nats_url);
    set(&worker, "nats.pass", answer->heartbeat_pass);
    set(&worker, "grant.public_key_file", fleet_path(f, GRANT_FILE));
    if (pd_directory_make(fleet_path(f, "join"), 0755, err) < 0 ||
        publish(fleet_path(f, CA_FILE), got->invitation->authorities, err) < 0 ||
        publish(fleet_path(f, GRANT_FILE), answer->grant_public_key, err) < 0 ||
        save_service(f, &worker_kind,
                     (pd_credential){answer->worker_certificate, (char *)got->worker_key},
                     got->worker, &worker, err) < 0)
        return -1;
    return save_service(f, &egress_kind,
                        (pd_credential){answer->egress_certificate, (char *)got->egress_key},
                        got->egress, &egress, err);
}
