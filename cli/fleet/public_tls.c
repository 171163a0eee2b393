/* Users put this authority into their browsers. So it signs one certificate, and its key is never
 * written anywhere: nobody can use it for another name. */
#include "cli/fleet/public_tls.h"

#include <string.h>
#include <time.h>

#include "cli/frame/output.h"
#include "common/base/file.h"
#include "common/base/random.h"
#include "common/pki/pki.h"

/* The certificate and its key, so that they are replaced together. */
#define CREDENTIAL_FILE "public.pem"

enum {
    DAY = 24 * 60 * 60,
    LIFETIME = 820 * DAY, /* Apple's systems refuse more than 825 days */
    RENEWAL_MARGIN = 60 * DAY,
    MAX_FILE_SIZE = 16384,
};

const char *public_domain(const fleet *f)
{
    return pd_arena_format(f->arena, LOCAL_DOMAIN ":%d", f->settings.ports[PORT_GATEWAY]);
}

const char *public_ca_path(const fleet *f)
{
    return fleet_path(f, "public/ca.pem");
}

static bool has_good_certificate(const member *gateway)
{
    pd_autobuffer pd_buffer authority = {0}, own = {0};
    if (pd_file_read(AT_FDCWD, public_ca_path(gateway->fleet), MAX_FILE_SIZE, &authority, NULL) <
            0 ||
        pd_file_read(AT_FDCWD, member_file(gateway, CREDENTIAL_FILE), MAX_FILE_SIZE, &own, NULL) <
            0)
        return false;
    char *both = (char *)pd_buffer_text(&own);
    const pd_credential credential = {both, both};
    const char *trusted = pd_buffer_text(&authority);
    if (pd_pki_check(&credential, trusted, time(NULL), NULL) == 0 &&
        pd_pki_check(&credential, trusted, time(NULL) + RENEWAL_MARGIN, NULL) == 0)
        return true;
    cli_progress("Replacing %s; browsers must be told to trust it again",
                 public_ca_path(gateway->fleet));
    return false;
}

static int certify(const member *gateway, pd_error *err)
{
    static const char *const names[] = {LOCAL_DOMAIN, ("*." LOCAL_DOMAIN), "localhost",
                                        FLEET_ADDRESS, NULL};
    const fleet *f = gateway->fleet;
    pd_validity validity = {time(NULL) - DAY, time(NULL) + LIFETIME};
    /* Browsers tell authorities apart by name. */
    char id[PD_ID_SIZE];
    pd_random_id(id);
    const char *name = pd_arena_format(f->arena, "Paddock local ports %.8s", id);
    pd_autocredential pd_credential authority = {0}, issued = {0};
    if (pd_pki_new_authority(name, validity, &authority, err) < 0 ||
        pd_pki_issue(&authority, names, validity, &issued, err) < 0 ||
        member_write(gateway, CREDENTIAL_FILE,
                     pd_arena_format(f->arena, "%s%s", issued.certificate, issued.key), err) < 0)
        return -1;
    return pd_file_replace(AT_FDCWD, public_ca_path(f), authority.certificate,
                           strlen(authority.certificate), 0644, true, err);
}

int public_tls_prepare(const member *gateway, pd_buffer *config, pd_error *err)
{
    const char *path = member_file(gateway, CREDENTIAL_FILE);
    pd_buffer_printf(config,
                     "public:\n  cert_file: \"%s\"\n  key_file: \"%s\"\n  clear_text_too: true\n%s"
                     "ports:\n  domain: \"%s\"\n",
                     path, path,
                     gateway->fleet->settings.replicas > 1 ? "  shared_port: true\n" : "",
                     public_domain(gateway->fleet));
    return has_good_certificate(gateway) ? 0 : certify(gateway, err);
}
