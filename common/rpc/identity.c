#include "common/rpc/identity.h"

#include <errno.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/user_text.h"

static bool is_per_host(const char *service)
{
    return strcmp(service, "host-worker") == 0 || strcmp(service, "egress-gateway") == 0;
}

int pd_identity_parse(const char *name, pd_identity *identity, pd_error *err)
{
    static const char suffix[] = "." PD_IDENTITY_DOMAIN;
    size_t length = strlen(name);
    size_t suffix_length = sizeof suffix - 1;
    bool ours = length > suffix_length && strcmp(name + length - suffix_length, suffix) == 0;

    pd_autofree char *labels = pd_strndup(name, ours ? length - suffix_length : 0);
    char *dot = strchr(labels, '.');
    if (dot)
        *dot = '\0';
    const char *service = dot ? dot + 1 : labels;
    if (!pd_text_is_name(service, sizeof identity->service - 1) ||
        (dot && !pd_text_is_name(labels, PD_MAX_HOST_ID)))
        return pd_fail(err, PD_UNAUTHENTICATED, "the certificate of '%s' names no Paddock service",
                       name);
    if (is_per_host(service) && !dot)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the certificate of '%s' names no host; issue it for <host id>.%s", name,
                       name);
    pd_text_copy(identity->service, sizeof identity->service, service);
    pd_text_copy(identity->host, sizeof identity->host, dot ? labels : "");
    return 0;
}

int pd_identity_of_certificate(const char *path, pd_identity *identity, pd_error *err)
{
    if (pd_refuse_utf16(path, err) < 0)
        return -1;
    FILE *file = fopen(path, "re");
    if (!file)
        return pd_fail_errno(err, errno, "cannot open %s", path);
    X509 *certificate = PEM_read_X509(file, NULL, NULL, NULL);
    (void)fclose(file);
    if (!certificate)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s holds no certificate in PEM form", path);
    char name[256] = "";
    X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name,
                              sizeof name);
    X509_free(certificate);
    return pd_identity_parse(name, identity, err) < 0 ? pd_wrap(err, "%s", path) : 0;
}

char *pd_identity_name(const char *service, const char *host)
{
    return pd_format("%s%s%s." PD_IDENTITY_DOMAIN, host ? host : "", host ? "." : "", service);
}
