#include <openssl/pkcs12.h>

#include "common/pki/pki.h"
#include "services/host-worker/trust/kit.h"
#include "tests/unit/unit.h"

static const pd_validity validity = {0, 2000000000};

static void assert_java_trusts(const PKCS12_SAFEBAG *bag, const char *name)
{
    X509 *certificate = PKCS12_SAFEBAG_get1_cert(bag);
    char subject[64];
    assert_contains(X509_NAME_oneline(X509_get_subject_name(certificate), subject, sizeof subject),
                    name);
    X509_free(certificate);
    ASN1_OBJECT *usage = OBJ_txt2obj("2.16.840.1.113894.746875.1.1", 1);
    assert_true(X509at_get_attr_by_OBJ(PKCS12_SAFEBAG_get0_attrs(bag), usage, -1) >= 0);
    ASN1_OBJECT_free(usage);
}

static void a_kit_holds_the_certificates_and_nothing_else(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_autocredential pd_credential ours = {0};
    pd_autocredential pd_credential other = {0};
    assert_int_equal(pd_pki_new_root("Ours", validity, &ours, NULL), 0);
    assert_int_equal(pd_pki_new_authority("Public", validity, &other, NULL), 0);
    const char *roots =
        pd_arena_format(&arena, "\xef\xbb\xbf%s\r\n# remark\n%s", other.certificate, other.key);
    const trust_kit *kit = trust_kit_make(ours.certificate, roots, &arena, NULL);
    assert_non_null(kit);
    assert_string_equal(kit->certificate, ours.certificate);
    assert_string_equal(kit->public_roots, other.certificate);
    assert_string_not_equal(kit->authority_id,
                            trust_kit_make(other.certificate, "", &arena, NULL)->authority_id);

    const uint8_t *bytes = kit->java_truststore.data;
    PKCS12 *store = d2i_PKCS12(NULL, &bytes, (long)kit->java_truststore.len);
    assert_false(PKCS12_mac_present(store));
    STACK_OF(PKCS7) *safes = PKCS12_unpack_authsafes(store);
    STACK_OF(PKCS12_SAFEBAG) *bags = PKCS12_unpack_p7data(sk_PKCS7_value(safes, 0));
    assert_int_equal(sk_PKCS12_SAFEBAG_num(bags), 2);
    assert_java_trusts(sk_PKCS12_SAFEBAG_value(bags, 0), "Ours");
    assert_java_trusts(sk_PKCS12_SAFEBAG_value(bags, 1), "Public");
    sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
    sk_PKCS7_pop_free(safes, PKCS7_free);
    PKCS12_free(store);
}

static void only_one_authority_will_do(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_autocredential pd_credential root = {0};
    pd_autocredential pd_credential leaf = {0};
    assert_int_equal(pd_pki_new_root("Ours", validity, &root, NULL), 0);
    assert_int_equal(pd_pki_issue(&root, (const char *[]){"a.test", NULL}, validity, &leaf, NULL),
                     0);
    const char *const refused[] = {
        "", root.key, leaf.certificate,
        pd_arena_format(&arena, "%s%s", root.certificate, root.certificate)};
    for (size_t i = 0; i < PD_COUNT(refused); i++) {
        pd_error err;
        assert_null(trust_kit_make(refused[i], "", &arena, &err));
        assert_contains(err.message, "one authority");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kit_holds_the_certificates_and_nothing_else),
        cmocka_unit_test(only_one_authority_will_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
