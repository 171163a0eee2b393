#include "services/host-worker/trust/kit.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include "common/base/text.h"
#include "common/message/message.h"

/* Java ignores a certificate that lacks this attribute. */
#define JAVA_TRUSTED_USAGE "2.16.840.1.113894.746875.1.1"

typedef STACK_OF(X509) certificates;
typedef STACK_OF(PKCS12_SAFEBAG) bags;
typedef STACK_OF(PKCS7) safes;

static void certificates_free(certificates *all)
{
    sk_X509_pop_free(all, X509_free);
}

static void bags_free(bags *all)
{
    sk_PKCS12_SAFEBAG_pop_free(all, PKCS12_SAFEBAG_free);
}

static void safes_free(safes *all)
{
    sk_PKCS7_pop_free(all, PKCS7_free);
}

PD_DEFINE_CLEANUP(BIO, BIO_free)
PD_DEFINE_CLEANUP(PKCS12, PKCS12_free)
PD_DEFINE_CLEANUP(X509, X509_free)
PD_DEFINE_CLEANUP(bags, bags_free)
PD_DEFINE_CLEANUP(certificates, certificates_free)
PD_DEFINE_CLEANUP(safes, safes_free)

/* Up to the end of the text, or the first that is damaged. */
static certificates *read_all(const char *pem)
{
    pd_auto(BIO) BIO *in = BIO_new_mem_buf(pd_text_unmarked(pem), -1);
    certificates *all = sk_X509_new_null();
    pd_assert(in && all);
    for (X509 *next; (next = PEM_read_bio_X509(in, NULL, NULL, ""));)
        pd_assert(sk_X509_push(all, next) > 0);
    ERR_clear_error();
    return all;
}

static char *write_all(const certificates *all, pd_arena *arena)
{
    pd_auto(BIO) BIO *out = BIO_new(BIO_s_mem());
    for (int i = 0; i < sk_X509_num(all); i++)
        pd_assert(PEM_write_bio_X509(out, sk_X509_value(all, i)));
    char *text;
    long length = BIO_get_mem_data(out, &text);
    return pd_arena_copy(arena, length ? text : "", (size_t)length);
}

static bool add_trusted(bags **contents, X509 *certificate, const char *alias)
{
    PKCS12_SAFEBAG *bag = PKCS12_add_cert(contents, certificate);
    const void *any_usage = OBJ_nid2obj(NID_anyExtendedKeyUsage);
    return bag && PKCS12_add_friendlyname_asc(bag, alias, -1) &&
           PKCS12_add1_attr_by_txt(bag, JAVA_TRUSTED_USAGE, V_ASN1_OBJECT, any_usage, -1);
}

/* Neither encrypted nor authenticated, so that it opens with no password and with any. */
static bool make_truststore(X509 *authority, const certificates *roots, pd_arena *arena,
                            ProtobufCBinaryData *out)
{
    pd_auto(bags) bags *contents = NULL;
    pd_auto(safes) safes *wrapped = NULL;
    bool added = add_trusted(&contents, authority, "paddock");
    for (int i = 0; added && i < sk_X509_num(roots); i++)
        added =
            add_trusted(&contents, sk_X509_value(roots, i), pd_arena_format(arena, "root-%d", i));
    if (!added || !PKCS12_add_safe(&wrapped, contents, -1, 0, NULL))
        return false;
    pd_auto(PKCS12) PKCS12 *store = PKCS12_add_safes(wrapped, 0);
    int length = store ? i2d_PKCS12(store, NULL) : -1;
    if (length <= 0)
        return false;
    uint8_t *end = pd_arena_alloc(arena, (size_t)length);
    *out = (ProtobufCBinaryData){(size_t)length, end};
    return i2d_PKCS12(store, &end) == length;
}

trust_kit *trust_kit_make(const char *authority, const char *public_roots, pd_arena *arena,
                          pd_error *err)
{
    pd_auto(certificates) certificates *given = read_all(authority);
    pd_auto(certificates) certificates *roots = read_all(public_roots);
    X509 *certificate = sk_X509_num(given) == 1 ? sk_X509_value(given, 0) : NULL;
    if (!certificate || X509_check_ca(certificate) != 1) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "the interception CA is not the certificate of one authority");
        return NULL;
    }
    trust_kit *kit =
        pd_message_new(arena, &paddock__internal__v1__install_trust_request__descriptor);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!X509_digest(certificate, EVP_sha256(), digest, NULL) ||
        !make_truststore(certificate, roots, arena, &kit->java_truststore)) {
        ERR_clear_error();
        pd_error_set(err, PD_INTERNAL, "", "OpenSSL cannot make a truststore");
        return NULL;
    }
    kit->authority_id = pd_arena_alloc(arena, 2 * sizeof digest + 1);
    pd_hex_encode(kit->authority_id, digest, sizeof digest);
    kit->subject_hash = pd_arena_format(arena, "%08lx", X509_subject_name_hash(certificate));
    kit->certificate = write_all(given, arena);
    kit->public_roots = write_all(roots, arena);
    return kit;
}
