#include "common/pki/pki.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

enum { SERIAL_BITS = 127 };

PD_DEFINE_CLEANUP(BIGNUM, BN_free)
PD_DEFINE_CLEANUP(BIO, BIO_free)
PD_DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)
PD_DEFINE_CLEANUP(GENERAL_NAMES, GENERAL_NAMES_free)
PD_DEFINE_CLEANUP(X509, X509_free)
PD_DEFINE_CLEANUP(X509_EXTENSION, X509_EXTENSION_free)
PD_DEFINE_CLEANUP(X509_STORE, X509_STORE_free)
/* OpenSSL has a function of its own by the name that X509_STORE_CTX would get. */
typedef X509_STORE_CTX verification;
PD_DEFINE_CLEANUP(verification, X509_STORE_CTX_free)

typedef struct extension {
    int nid;
    const char *value; /* in OpenSSL's configuration syntax; NULL ends a table */
} extension;

static const extension authority_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static const extension root_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:1"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static const extension delegate_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid"},
    {0},
};

static const extension leaf_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"}, {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth,clientAuth"}, {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid"},      {0},
};

static int fail_openssl(pd_error *err, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return pd_fail(err, PD_INVALID_ARGUMENT, "%s: %s", what, reason ? reason : "it is malformed");
}

static EVP_PKEY *read_key(const char *pem)
{
    pd_auto(BIO) BIO *in = BIO_new_mem_buf(pem, -1);
    /* The empty passphrase keeps OpenSSL from prompting for one. */
    return in ? PEM_read_bio_PrivateKey(in, NULL, NULL, "") : NULL;
}

static X509 *read_certificate(const char *pem)
{
    pd_auto(BIO) BIO *in = BIO_new_mem_buf(pem, -1);
    return in ? PEM_read_bio_X509(in, NULL, NULL, "") : NULL;
}

static char *text_of(BIO *memory)
{
    char *data = NULL;
    long length = BIO_get_mem_data(memory, &data);
    return pd_strndup(data, (size_t)length);
}

static char *write_key(const EVP_PKEY *key)
{
    pd_auto(BIO) BIO *out = BIO_new(BIO_s_secmem());
    bool written = out && PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
    return written ? text_of(out) : NULL;
}

static char *write_certificate(const X509 *certificate)
{
    pd_auto(BIO) BIO *out = BIO_new(BIO_s_mem());
    return out && PEM_write_bio_X509(out, certificate) ? text_of(out) : NULL;
}

void pd_credential_done(pd_credential *credential)
{
    if (credential->key)
        explicit_bzero(credential->key, strlen(credential->key));
    free(credential->key);
    free(credential->certificate);
    *credential = (pd_credential){0};
}

char *pd_pki_new_key(pd_error *err)
{
    pd_auto(EVP_PKEY) EVP_PKEY *key = EVP_EC_gen("P-256");
    char *pem = key ? write_key(key) : NULL;
    if (!pem)
        fail_openssl(err, "cannot make a key");
    return pem;
}

char *pd_pki_public_key(const char *private_key, pd_error *err)
{
    pd_auto(EVP_PKEY) EVP_PKEY *key = read_key(private_key);
    pd_auto(BIO) BIO *out = BIO_new(BIO_s_mem());
    if (key && out && PEM_write_bio_PUBKEY(out, key))
        return text_of(out);
    fail_openssl(err, "cannot read the private key");
    return NULL;
}

/* A certificate that still lacks its issuer, extensions and signature. */
static X509 *draft(const char *name, EVP_PKEY *key, pd_validity validity)
{
    pd_auto(X509) X509 *certificate = X509_new();
    pd_auto(BIGNUM) BIGNUM *serial = BN_new();
    bool made = certificate && serial && key && X509_set_version(certificate, X509_VERSION_3) &&
                BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
                ASN1_TIME_set(X509_getm_notBefore(certificate), validity.from) &&
                ASN1_TIME_set(X509_getm_notAfter(certificate), validity.until) &&
                X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                           MBSTRING_UTF8, (const unsigned char *)name, -1, -1, 0) &&
                X509_set_pubkey(certificate, key);
    return made ? pd_take(certificate) : NULL;
}

static bool add_names(X509 *certificate, const char *const *names)
{
    pd_auto(GENERAL_NAMES) GENERAL_NAMES *all = GENERAL_NAMES_new();
    for (; all && *names; names++) {
        ASN1_OCTET_STRING *address = a2i_IPADDRESS(*names);
        int type = address ? GEN_IPADD : GEN_DNS;
        ASN1_OCTET_STRING_free(address);
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, *names, 0);
        if (!name || !sk_GENERAL_NAME_push(all, name)) {
            GENERAL_NAME_free(name);
            return false;
        }
    }
    return all && X509_add1_ext_i2d(certificate, NID_subject_alt_name, all, 0, 0) == 1;
}

static bool sign(X509 *certificate, const extension *extensions, X509 *issuer, EVP_PKEY *issuer_key)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; extensions->value; extensions++) {
        pd_auto(X509_EXTENSION) X509_EXTENSION *made =
            X509V3_EXT_conf_nid(NULL, &context, extensions->nid, extensions->value);
        if (!made || !X509_add_ext(certificate, made, -1))
            return false;
    }
    return X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_sign(certificate, issuer_key, EVP_sha256()) > 0;
}

static int export(const X509 *certificate, const EVP_PKEY *key, pd_credential *out, pd_error *err)
{
    *out = (pd_credential){write_certificate(certificate), write_key(key)};
    if (out->certificate && out->key)
        return 0;
    pd_credential_done(out);
    return fail_openssl(err, "cannot encode the certificate");
}

static int self_sign(const char *name, const extension *extensions, pd_validity validity,
                     pd_credential *out, pd_error *err)
{
    pd_auto(EVP_PKEY) EVP_PKEY *key = EVP_EC_gen("P-256");
    pd_auto(X509) X509 *certificate = draft(name, key, validity);
    if (!certificate || !sign(certificate, extensions, certificate, key))
        return fail_openssl(err, "cannot make a certificate authority");
    return export(certificate, key, out, err);
}

int pd_pki_new_authority(const char *name, pd_validity validity, pd_credential *out, pd_error *err)
{
    return self_sign(name, authority_extensions, validity, out, err);
}

int pd_pki_new_root(const char *name, pd_validity validity, pd_credential *out, pd_error *err)
{
    return self_sign(name, root_extensions, validity, out, err);
}

static EVP_PKEY *read_p256_public_key(const char *pem, pd_error *err)
{
    pd_auto(BIO) BIO *in = BIO_new_mem_buf(pem, -1);
    pd_auto(EVP_PKEY) EVP_PKEY *key = in ? PEM_read_bio_PUBKEY(in, NULL, NULL, "") : NULL;
    char curve[32];
    if (key && EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) &&
        strcmp(curve, SN_X9_62_prime256v1) == 0)
        return pd_take(key);
    fail_openssl(err, "the public key must be a P-256 key in PEM");
    return NULL;
}

/* `certificate` is NULL if drafting it has failed. */
static int countersign(const pd_credential *authority, X509 *certificate,
                       const extension *extensions, pd_error *err)
{
    pd_auto(X509) X509 *issuer = read_certificate(authority->certificate);
    pd_auto(EVP_PKEY) EVP_PKEY *issuer_key = read_key(authority->key);
    if (!issuer || !issuer_key || !X509_check_private_key(issuer, issuer_key))
        return fail_openssl(err, "cannot use the certificate authority");
    if (!certificate || !sign(certificate, extensions, issuer, issuer_key))
        return fail_openssl(err, "cannot issue a certificate");
    return 0;
}

static char *encode(const X509 *certificate, pd_error *err)
{
    char *pem = write_certificate(certificate);
    if (!pem)
        fail_openssl(err, "cannot encode the certificate");
    return pem;
}

char *pd_pki_delegate(const pd_credential *root, const char *name, const char *public_key,
                      pd_validity validity, pd_error *err)
{
    pd_auto(EVP_PKEY) EVP_PKEY *key = read_p256_public_key(public_key, err);
    pd_auto(X509) X509 *certificate = draft(name, key, validity);
    if (!key || countersign(root, certificate, delegate_extensions, err) < 0)
        return NULL;
    return encode(certificate, err);
}

static X509 *draft_leaf(const char *const *names, EVP_PKEY *key, pd_validity validity)
{
    pd_auto(X509) X509 *certificate = draft(names[0], key, validity);
    return certificate && add_names(certificate, names) ? pd_take(certificate) : NULL;
}

int pd_pki_issue(const pd_credential *authority, const char *const *names, pd_validity validity,
                 pd_credential *out, pd_error *err)
{
    pd_auto(EVP_PKEY) EVP_PKEY *key = EVP_EC_gen("P-256");
    pd_auto(X509) X509 *certificate = draft_leaf(names, key, validity);
    if (countersign(authority, certificate, leaf_extensions, err) < 0)
        return -1;
    return export(certificate, key, out, err);
}

char *pd_pki_certify(const pd_credential *authority, const char *const *names,
                     const char *public_key, pd_validity validity, pd_error *err)
{
    pd_auto(EVP_PKEY) EVP_PKEY *key = read_p256_public_key(public_key, err);
    pd_auto(X509) X509 *certificate = draft_leaf(names, key, validity);
    if (!key || countersign(authority, certificate, leaf_extensions, err) < 0)
        return NULL;
    return encode(certificate, err);
}

static char *only_certificates(const char *text)
{
    pd_auto(BIO) BIO *in = BIO_new_mem_buf(text, -1);
    pd_auto(BIO) BIO *out = BIO_new(BIO_s_mem());
    pd_assert(in && out);
    for (X509 *next; (next = PEM_read_bio_X509(in, NULL, NULL, "")); X509_free(next))
        pd_assert(PEM_write_bio_X509(out, next));
    ERR_clear_error();
    return text_of(out);
}

int pd_pki_split(const char *text, pd_credential *out, pd_error *err)
{
    pd_auto(X509) X509 *first = read_certificate(text);
    pd_auto(EVP_PKEY) EVP_PKEY *key = read_key(text);
    if (!first || !key || !X509_check_private_key(first, key))
        return fail_openssl(err, "it must hold a certificate and that certificate's key, in PEM");
    *out = (pd_credential){only_certificates(text), write_key(key)};
    pd_assert(out->key);
    return 0;
}

int pd_pki_expiry(const char *text, int64_t *time, pd_error *err)
{
    pd_auto(X509) X509 *certificate = read_certificate(text);
    struct tm end;
    if (!certificate || !ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end))
        return fail_openssl(err, "cannot read the certificate");
    *time = timegm(&end);
    return 0;
}

int pd_pki_check(const pd_credential *credential, const char *authority, int64_t time,
                 pd_error *err)
{
    pd_auto(X509) X509 *certificate = read_certificate(credential->certificate);
    pd_auto(EVP_PKEY) EVP_PKEY *key = read_key(credential->key);
    if (!certificate || !key || !X509_check_private_key(certificate, key))
        return fail_openssl(err, "cannot use the certificate with its key");

    pd_auto(X509) X509 *root = read_certificate(authority);
    pd_auto(X509_STORE) X509_STORE *trusted = X509_STORE_new();
    pd_auto(verification) verification *check = X509_STORE_CTX_new();
    if (!root || !trusted || !check || !X509_STORE_add_cert(trusted, root) ||
        !X509_STORE_CTX_init(check, trusted, certificate, NULL))
        return fail_openssl(err, "cannot use the certificate authority");
    X509_STORE_CTX_set_time(check, 0, time);
    if (X509_verify_cert(check) == 1)
        return 0;
    ERR_clear_error();
    return pd_fail(err, PD_FAILED_PRECONDITION, "%s",
                   X509_verify_cert_error_string(X509_STORE_CTX_get_error(check)));
}
