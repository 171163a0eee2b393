#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "common/pki/pki.h"
#include "tests/unit/unit.h"

enum { START = 1800000000, YEAR = 365 * 24 * 3600 };

PD_DEFINE_CLEANUP(BIO, BIO_free)
PD_DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)
PD_DEFINE_CLEANUP(X509, X509_free)

static pd_error err;

static pd_credential new_authority(int64_t years)
{
    pd_credential authority = {0};
    assert_ok(
        pd_pki_new_authority("test", (pd_validity){START, START + years * YEAR}, &authority, &err),
        &err);
    return authority;
}

static pd_credential issue(const pd_credential *authority, int64_t years)
{
    const char *names[] = {"scheduler.paddock.internal", "127.0.0.1", NULL};
    pd_credential leaf = {0};
    assert_ok(
        pd_pki_issue(authority, names, (pd_validity){START, START + years * YEAR}, &leaf, &err),
        &err);
    return leaf;
}

static X509 *decode(const char *pem)
{
    pd_auto(BIO) BIO *in = BIO_new_mem_buf(pem, -1);
    return PEM_read_bio_X509(in, NULL, NULL, NULL);
}

static void a_leaf_names_its_holder_and_serves_both_sides(void **state)
{
    (void)state;
    pd_autocredential pd_credential authority = new_authority(10);
    pd_autocredential pd_credential leaf = issue(&authority, 1);
    pd_auto(X509) X509 *certificate = decode(leaf.certificate);
    char text[80];
    X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, text,
                              sizeof text);
    assert_string_equal(text, "scheduler.paddock.internal");
    unsigned flags = X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;
    assert_int_equal(X509_check_host(certificate, "scheduler.paddock.internal", 0, flags, NULL), 1);
    assert_int_equal(X509_check_host(certificate, "nats.paddock.internal", 0, flags, NULL), 0);
    assert_int_equal(X509_check_ip_asc(certificate, "127.0.0.1", 0), 1);
    assert_int_equal(X509_get_extended_key_usage(certificate), XKU_SSL_SERVER | XKU_SSL_CLIENT);
    assert_true(EVP_PKEY_get_group_name(X509_get0_pubkey(certificate), text, sizeof text, NULL));
    assert_string_equal(text, "prime256v1");
}

static void a_leaf_is_good_only_while_it_and_its_authority_are(void **state)
{
    (void)state;
    pd_autocredential pd_credential authority = new_authority(3);
    pd_autocredential pd_credential brief = issue(&authority, 1);
    pd_autocredential pd_credential lasting = issue(&authority, 5);
    assert_ok(pd_pki_check(&authority, authority.certificate, START + 1, &err), &err);
    assert_ok(pd_pki_check(&brief, authority.certificate, START + YEAR - 1, &err), &err);
    assert_int_equal(pd_pki_check(&brief, authority.certificate, START - 1, &err), -1);
    assert_int_equal(pd_pki_check(&brief, authority.certificate, START + YEAR + 1, &err), -1);
    assert_contains(err.message, "expired");
    assert_int_equal(pd_pki_check(&lasting, authority.certificate, START + 4 * YEAR, &err), -1);
    assert_int_equal(pd_pki_check(&authority, authority.certificate, START + 4 * YEAR, &err), -1);
}

static void strangers_and_mixed_up_keys_are_refused(void **state)
{
    (void)state;
    pd_autocredential pd_credential authority = new_authority(10);
    pd_autocredential pd_credential namesake = new_authority(10);
    pd_autocredential pd_credential leaf = issue(&authority, 1);
    pd_autocredential pd_credential signed_by_leaf = issue(&leaf, 1);
    assert_int_equal(pd_pki_check(&leaf, namesake.certificate, START + 1, &err), -1);
    assert_int_equal(pd_pki_check(&signed_by_leaf, leaf.certificate, START + 1, &err), -1);
    pd_credential mixed = {leaf.certificate, authority.key};
    assert_int_equal(pd_pki_check(&mixed, authority.certificate, START + 1, &err), -1);
    assert_int_equal(pd_pki_issue(&mixed, (const char *[]){"a", NULL}, (pd_validity){0},
                                  &(pd_credential){0}, &err),
                     -1);
}

static void damaged_text_is_an_error(void **state)
{
    (void)state;
    pd_autocredential pd_credential authority = new_authority(10);
    pd_autofree char *cut = pd_strndup(authority.certificate, strlen(authority.certificate) / 2);
    assert_int_equal(pd_pki_check(&authority, cut, START + 1, &err), -1);
    assert_int_equal(pd_pki_check(&(pd_credential){"", ""}, authority.certificate, START, &err),
                     -1);
    assert_null(pd_pki_public_key(authority.certificate, &err));
}

static void a_public_key_is_that_of_its_private_key(void **state)
{
    (void)state;
    pd_autofree char *private_pem = pd_pki_new_key(&err);
    pd_autofree char *another = pd_pki_new_key(&err);
    pd_autofree char *public_pem = pd_pki_public_key(private_pem, &err);
    assert_string_not_equal(private_pem, another);
    pd_auto(BIO) BIO *private_in = BIO_new_mem_buf(private_pem, -1);
    pd_auto(BIO) BIO *public_in = BIO_new_mem_buf(public_pem, -1);
    pd_auto(EVP_PKEY) EVP_PKEY *private_key = PEM_read_bio_PrivateKey(private_in, NULL, NULL, NULL);
    pd_auto(EVP_PKEY) EVP_PKEY *public_key = PEM_read_bio_PUBKEY(public_in, NULL, NULL, NULL);
    assert_int_equal(EVP_PKEY_eq(private_key, public_key), 1);
    assert_null(strstr(public_pem, "PRIVATE"));
}

static void another_holders_key_is_certified_by_an_authority_from_one_file(void **state)
{
    (void)state;
    pd_autocredential pd_credential made = new_authority(10), authority = {0};
    pd_autofree char *file = pd_format("\xef\xbb\xbf%s\r\n%s", made.key, made.certificate);
    assert_ok(pd_pki_split(file, &authority, &err), &err);
    assert_string_equal(authority.certificate, made.certificate);
    assert_int_equal(pd_pki_split(made.certificate, &(pd_credential){0}, &err), -1);

    const char *names[] = {"a.host-worker.paddock.internal", NULL};
    const pd_validity validity = {START, START + YEAR};
    pd_autocredential pd_credential leaf = {.key = pd_pki_new_key(&err)};
    pd_autofree char *public_key = pd_pki_public_key(leaf.key, &err);
    leaf.certificate = pd_pki_certify(&authority, names, public_key, validity, &err);
    assert_ok(pd_pki_check(&leaf, made.certificate, START + 1, &err), &err);
    int64_t expiry;
    assert_ok(pd_pki_expiry(leaf.certificate, &expiry, &err), &err);
    assert_int_equal(expiry, validity.until);
    assert_null(pd_pki_certify(&authority, names, "no key", validity, &err));
    assert_contains(err.message, "P-256");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leaf_names_its_holder_and_serves_both_sides),
        cmocka_unit_test(a_leaf_is_good_only_while_it_and_its_authority_are),
        cmocka_unit_test(strangers_and_mixed_up_keys_are_refused),
        cmocka_unit_test(damaged_text_is_an_error),
        cmocka_unit_test(a_public_key_is_that_of_its_private_key),
        cmocka_unit_test(another_holders_key_is_certified_by_an_authority_from_one_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
