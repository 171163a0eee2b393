#include "cli/fleet/secrets.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/pki/pki.h"
#include "common/rpc/identity.h"
#include "common/token/api_key.h"

#define PRIVATE_KEY_START "-----BEGIN PRIVATE KEY-----"

enum {
    DAY = 24 * 60 * 60,
    AUTHORITY_LIFETIME = 7300 * DAY,
    CERTIFICATE_LIFETIME = 730 * DAY,
    RENEWAL_MARGIN = 180 * DAY,
    MAX_SECRET_SIZE = 16384,
    SECRET_BYTES = 32,
    MAX_MASTER_KEYS = 16, /* the broker refuses a file with more */
};

static const char *secret_path(const fleet *f, const char *name)
{
    return fleet_path(f, "secrets/%s", name);
}

static char *read_text(const fleet *f, const char *path, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    if (pd_file_read(AT_FDCWD, path, MAX_SECRET_SIZE, &text, err) < 0)
        return NULL;
    return pd_arena_strdup(f->arena, pd_buffer_text(&text));
}

const char *secrets_read(const fleet *f, const char *name, pd_error *err)
{
    char *text = read_text(f, secret_path(f, name), err);
    for (size_t end = text ? strlen(text) : 0; end > 0 && strchr("\r\n", text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

int secrets_share_grant_public_key(const member *m, pd_error *err)
{
    const char *private_key = secrets_read(m->fleet, SECRET_GRANT_KEY, err);
    pd_autofree char *public_key = private_key ? pd_pki_public_key(private_key, err) : NULL;
    return public_key ? member_write(m, GRANT_PUBLIC_KEY_FILE, public_key, err) : -1;
}

/* The result's strings belong to the fleet's arena. */
static int read_authority(const fleet *f, pd_credential *authority, pd_error *err)
{
    const char *path = secret_path(f, SECRET_AUTHORITY);
    char *text = read_text(f, path, err);
    if (!text)
        return -1;
    char *key = strstr(text, PRIVATE_KEY_START);
    if (!key)
        return pd_fail(err, PD_DATA_LOSS, "%s holds no private key", path);
    *authority = (pd_credential){pd_arena_copy(f->arena, text, (size_t)(key - text)), key};
    return 0;
}

/* It starts a day ago, in case the clock is set back a little. */
static pd_validity from_now(int64_t lifetime)
{
    return (pd_validity){time(NULL) - DAY, time(NULL) + lifetime};
}

static char *make_authority(pd_error *err)
{
    pd_autocredential pd_credential made = {0};
    if (pd_pki_new_authority("Paddock local fleet", from_now(AUTHORITY_LIFETIME), &made, err) < 0)
        return NULL;
    return pd_format("%s%s", made.certificate, made.key);
}

static char *make_operator_key(pd_error *err)
{
    (void)err;
    char *key = pd_alloc(PD_API_KEY_SIZE);
    pd_api_key_generate(key);
    return key;
}

static char *make_hex_secret(pd_error *err)
{
    (void)err;
    uint8_t bytes[SECRET_BYTES];
    char *hex = pd_alloc(2 * sizeof bytes + 1);
    pd_random_bytes(bytes, sizeof bytes);
    pd_hex_encode(hex, bytes, sizeof bytes);
    return hex;
}

static size_t count_keys(const char *text)
{
    size_t count = 0;
    while (*text) {
        size_t digits = strspn(text, "0123456789abcdefABCDEF");
        count += digits == 2 * SECRET_BYTES;
        text += PD_MAX(digits, 1);
    }
    return count;
}

int secrets_add_master_key(const member *broker, pd_error *err)
{
    const char *path = member_file(broker, MASTER_KEY_FILE);
    const char *old = access(path, F_OK) == 0 ? read_text(broker->fleet, path, err) : "";
    if (!old)
        return -1;
    if (count_keys(old) >= MAX_MASTER_KEYS)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s is full with %d keys; run 'paddock key rotate-master', then move all "
                       "lines but the first to your backups",
                       path, MAX_MASTER_KEYS);
    /* A byte order mark is harmless only at the start of a file. */
    pd_autofree char *key = make_hex_secret(err);
    pd_autofree char *keys = pd_format("%s\n%s", key, pd_text_unmarked(old));
    return member_write(broker, MASTER_KEY_FILE, keys, err);
}

static const struct secret {
    const char *name;
    char *(*make)(pd_error *err);
} secrets[] = {
    {SECRET_AUTHORITY, make_authority}, {SECRET_OPERATOR_KEY, make_operator_key},
    {SECRET_GRANT_KEY, pd_pki_new_key}, {SECRET_ACCESS_TOKEN, make_hex_secret},
    {SECRET_AUDIT_KEY, pd_pki_new_key},
};

static int share(const member *m, const char *name, pd_error *err)
{
    const char *secret = secrets_read(m->fleet, name, err);
    return secret ? member_write(m, name, secret, err) : -1;
}

int secrets_equip_scheduler(const member *scheduler, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(secrets); i++)
        if (!pd_text_equal(secrets[i].name, SECRET_AUDIT_KEY) &&
            share(scheduler, secrets[i].name, err) < 0)
            return -1;
    return 0;
}

int secrets_equip_governor(const member *governor, pd_error *err)
{
    if (share(governor, SECRET_AUDIT_KEY, err) < 0)
        return -1;
    return secrets_share_grant_public_key(governor, err);
}

static bool is_good_for(const pd_credential *credential, const char *authority, int64_t seconds,
                        pd_error *err)
{
    return pd_pki_check(credential, authority, time(NULL), err) == 0 &&
           pd_pki_check(credential, authority, time(NULL) + seconds, err) == 0;
}

int secrets_ensure(const fleet *f, bool may_renew, pd_error *err)
{
    pd_credential authority;
    if (may_renew && (read_authority(f, &authority, NULL) < 0 ||
                      !is_good_for(&authority, authority.certificate, CERTIFICATE_LIFETIME, NULL)))
        unlink(secret_path(f, SECRET_AUTHORITY));

    for (size_t i = 0; i < PD_COUNT(secrets); i++) {
        const char *path = secret_path(f, secrets[i].name);
        if (access(path, F_OK) == 0)
            continue;
        pd_autofree char *text = secrets[i].make(err);
        if (!text || pd_file_replace(AT_FDCWD, path, text, strlen(text), 0600, true, err) < 0)
            return -1;
    }
    return 0;
}

static bool has_certificate(const member *m)
{
    return access(member_file(m, TLS_CERT_FILE), F_OK) == 0;
}

int secrets_check_certificate(const member *m, pd_error *err)
{
    pd_credential authority;
    pd_credential own;
    if (!has_certificate(m))
        return 0;
    if (read_authority(m->fleet, &authority, err) < 0 ||
        !(own.certificate = read_text(m->fleet, member_file(m, TLS_CERT_FILE), err)) ||
        !(own.key = read_text(m->fleet, member_file(m, TLS_KEY_FILE), err)))
        return -1;
    if (!is_good_for(&own, authority.certificate, RENEWAL_MARGIN, err))
        return pd_wrap(err, "the certificate of %s will not last %d more days", m->name,
                       RENEWAL_MARGIN / DAY);
    return 0;
}

int secrets_certify(const member *m, pd_error *err)
{
    pd_credential authority;
    if (read_authority(m->fleet, &authority, err) < 0 ||
        member_write(m, TLS_CA_FILE, authority.certificate, err) < 0)
        return -1;
    if (has_certificate(m) && secrets_check_certificate(m, NULL) == 0)
        return 0;

    pd_autofree char *name = pd_identity_name(m->kind->name, m->host_id);
    const char *names[] = {name, NULL};
    pd_autocredential pd_credential issued = {0};
    if (pd_pki_issue(&authority, names, from_now(CERTIFICATE_LIFETIME), &issued, err) < 0 ||
        member_write(m, TLS_KEY_FILE, issued.key, err) < 0)
        return -1;
    return member_write(m, TLS_CERT_FILE, issued.certificate, err);
}
