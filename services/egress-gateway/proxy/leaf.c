#include "services/egress-gateway/proxy/leaf.h"

#include <openssl/x509v3.h>
#include <string.h>

#include "services/egress-gateway/base/address.h"

enum { SERIAL_BITS = 127 };

PD_DEFINE_CLEANUP(BIGNUM, BN_free)
PD_DEFINE_CLEANUP(GENERAL_NAMES, GENERAL_NAMES_free)
PD_DEFINE_CLEANUP(X509_EXTENSION, X509_EXTENSION_free)

static bool add_to_subject(X509 *leaf, int field, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(leaf), field, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

/* A common name holds only 64 bytes, and verifiers go by the alternative name anyway. */
static bool add_name(X509 *leaf, const char *name)
{
    uint32_t address;
    int type = address_parse(name, &address) ? GEN_IPADD : GEN_DNS;
    pd_auto(GENERAL_NAMES) GENERAL_NAMES *all = GENERAL_NAMES_new();
    GENERAL_NAME *one = a2i_GENERAL_NAME(NULL, NULL, NULL, type, name, 0);
    if (!all || !one || !sk_GENERAL_NAME_push(all, one)) {
        GENERAL_NAME_free(one);
        return false;
    }
    return X509_add1_ext_i2d(leaf, NID_subject_alt_name, all, 0, 0) == 1 &&
           add_to_subject(leaf, NID_organizationName, "Paddock egress gateway") &&
           (strlen(name) > ub_common_name || add_to_subject(leaf, NID_commonName, name));
}

/* All that RFC 5280 asks for, since Python 3.13 and others verify strictly. */
static bool add_extensions(X509 *leaf, X509 *issuer)
{
    static const struct {
        int nid;
        const char *value;
    } extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
    };
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, leaf, NULL, NULL, 0);
    for (size_t i = 0; i < PD_COUNT(extensions); i++) {
        pd_auto(X509_EXTENSION) X509_EXTENSION *made =
            X509V3_EXT_conf_nid(NULL, &context, extensions[i].nid, extensions[i].value);
        if (!made || !X509_add_ext(leaf, made, -1))
            return false;
    }
    return true;
}

X509 *leaf_mint(const char *name, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key)
{
    pd_auto(X509) X509 *leaf = X509_new();
    pd_auto(BIGNUM) BIGNUM *serial = BN_new();
    bool made = leaf && serial && X509_set_version(leaf, X509_VERSION_3) &&
                BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(leaf)) &&
                X509_set1_notBefore(leaf, X509_get0_notBefore(issuer)) &&
                X509_set1_notAfter(leaf, X509_get0_notAfter(issuer)) &&
                X509_set_issuer_name(leaf, X509_get_subject_name(issuer)) &&
                X509_set_pubkey(leaf, key) && add_name(leaf, name) &&
                add_extensions(leaf, issuer) && X509_sign(leaf, issuer_key, EVP_sha256()) > 0;
    return made ? pd_take(leaf) : NULL;
}
