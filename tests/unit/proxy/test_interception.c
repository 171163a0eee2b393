/* TLS that the real proxy ends, and TLS that it begins. */
#include <openssl/pem.h>
#include <stdlib.h>

#include "common/http/tls.h"
#include "tests/unit/daemon.h"
#include "tests/unit/proxy/rig.h"

#define GET(host) "GET / HTTP/1.1\r\nHost: " host "\r\n\r\n"

PD_DEFINE_CLEANUP(SSL, SSL_free)

/* Verifies as Python 3.13 does. NULL if the handshake fails. */
static SSL *greet(const pd_credential *trusted, const char *to, const char *name, bool http2)
{
    pd_auto(SSL_CTX) SSL_CTX *context = pd_tls_client_context(trusted->certificate, NULL);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_X509_STRICT);
    pd_auto(SSL) SSL *ssl = pd_tls_client(context, name, http2);
    BIO *wire = BIO_new_socket(guest_connect(to, 443), BIO_CLOSE);
    SSL_set_bio(ssl, wire, wire);
    return SSL_connect(ssl) == 1 ? pd_take(ssl) : NULL;
}

static void tell(SSL *ssl, const char *text)
{
    assert_non_null(ssl);
    assert_int_equal(SSL_write(ssl, text, (int)strlen(text)), strlen(text));
}

static void expect(SSL *ssl, const char *text)
{
    assert_non_null(ssl);
    pd_autobuffer pd_buffer heard = {0};
    for (char byte; !strstr(pd_buffer_text(&heard), text) && SSL_read(ssl, &byte, 1) == 1;)
        pd_buffer_append(&heard, &byte, 1);
    assert_contains(pd_buffer_text(&heard), text);
}

static SSL_CTX *server_for(const pd_credential *authority, const char *name)
{
    pd_autocredential pd_credential identity = {0};
    pd_error err;
    assert_ok(pd_pki_issue(authority, (const char *[]){name, NULL}, (pd_validity){0, INT32_MAX},
                           &identity, &err),
              &err);
    pd_autofree char *both = pd_format("%s%s", identity.certificate, identity.key);
    BIO *pem = BIO_new_mem_buf(both, -1);
    X509 *certificate = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    assert_int_equal(SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1), 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(pem);
    return context;
}

/* NULL if the handshake fails. */
static SSL *welcome(SSL_CTX *context, int listener)
{
    pd_auto(SSL) SSL *ssl = SSL_new(context);
    BIO *wire = BIO_new_socket(take_caller(listener), BIO_CLOSE);
    SSL_set_bio(ssl, wire, wire);
    return SSL_accept(ssl) == 1 ? pd_take(ssl) : NULL;
}

static void a_request_crosses_both_sides_and_the_session_is_reused(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'hosts': ['a.test']}"));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 443);
    pd_auto(SSL_CTX) SSL_CTX *context = server_for(&rig->outside_ca, "a.test");
    for (int round = 0; round < 3; round++) {
        pd_auto(SSL) SSL *client = greet(&rig->root, "a.test", "a.test", false);
        tell(client, GET("a.test"));
        pd_auto(SSL) SSL *server = welcome(context, listener);
        expect(server, "\r\n\r\n");
        assert_string_equal(SSL_get_servername(server, TLSEXT_NAMETYPE_host_name), "a.test");
        assert_int_equal(SSL_session_reused(server), round > 0);
        tell(server, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nfine");
        expect(client, "fine");
        rig_policy(rig, RULES(""));
        assert_true(SSL_read(client, &(char){0}, 1) <= 0);
        rig_policy(rig, RULES("{'hosts': ['a.test']}"));
    }
}

static void an_upstream_must_prove_its_name(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'hosts': ['a.test']}"));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 443);
    const struct {
        const pd_credential *issuer;
        const char *name, *complaint;
    } cases[] = {{&rig->outside_ca, "b.test", "is for another host"},
                 {&rig->root, "a.test", "upstream.extra_cas"}};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_auto(SSL_CTX) SSL_CTX *context = server_for(cases[i].issuer, cases[i].name);
        pd_auto(SSL) SSL *client = greet(&rig->root, "a.test", "a.test", false);
        tell(client, GET("a.test"));
        assert_null(welcome(context, listener));
        expect(client, cases[i].complaint);
    }
}

static void a_denial_is_readable_for_any_name_or_address(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES(""));
    pd_autoclose int listener = outside_listen(ADDRESS_B, 443);
    const char *hosts[] = {
        "b.test", ADDRESS_B, "under_score.test",
        "a-name-of-more-than-the-sixty-four-bytes.that-fit-a-common-name.b.test"};
    for (size_t i = 0; i < PD_COUNT(hosts); i++) {
        pd_auto(SSL) SSL *client = greet(&rig->root, hosts[i], hosts[i], false);
        pd_autofree char *request = pd_format(GET("%s"), hosts[i]);
        tell(client, request);
        expect(client, " 403 ");
        expect(client, hosts[i]);
    }
    pd_autoclose int plain = guest_connect("b.test", 80);
    say(plain, GET("b.test"));
    hear_until(plain, "allow: b.test");
    pd_auto(SSL) SSL *modern = greet(&rig->root, "b.test", "b.test", true);
    assert_true(modern && pd_tls_chose_http2(modern));
    assert_false(is_readable(listener));
    assert_int_equal(rig_queries(rig, ""), 0);
}

static void a_client_that_rejects_the_ca_is_logged_with_the_remedy(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'hosts': ['*.wild.test']}"));
    assert_null(greet(&rig->outside_ca, "loud.wild.test", "loud.wild.test", false));
    SSL_free(greet(&rig->root, "quiet.wild.test", "quiet.wild.test", false));
    assert_null(greet(&rig->outside_ca, "b.test", "b.test", false));
    rig_expect_log(rig, "VERDICT_FAILED * loud.wild.test:443 *client rejected*`protocol: tls`");
    rig_expect_log(rig, "VERDICT_FAILED * quiet.wild.test:443 *may have rejected*/ca.crt*");
    rig_expect_log(rig, "VERDICT_DENIED PROTOCOL_HTTP b.test:443 *allow*");
}

static void without_a_certificate_tls_fails_until_the_broker_is_back(void **state)
{
    struct rig *rig = rig_of(state);
    rig_set_broker_down(rig, true);
    rig_policy(rig, RULES("{'hosts': ['a.test']}"));
    assert_null(greet(&rig->root, "a.test", "a.test", false));
    rig_expect_log(rig, "VERDICT_FAILED * a.test:443 *no certificate*no broker");
    rig_set_broker_down(rig, false);
    pd_auto(SSL) SSL *client = greet(&rig->root, "a.test", "a.test", false);
    assert_non_null(client);
}

static void the_authority_is_renewed_and_its_leaves_with_it(void **state)
{
    struct rig *rig = rig_of(state);
    rig_shorten_next_certificate(rig, 3);
    rig_policy(rig, RULES(""));
    SSL_free(greet(&rig->root, "a.test", "a.test", false));
    await_true((rig_update(rig, NULL, 60000), rig_certificates(rig) == 2));
    rig_update(rig, NULL, 60000);
    pd_auto(SSL) SSL *client = greet(&rig->root, "a.test", "a.test", false);
    assert_non_null(client);
    const ASN1_TIME *end = X509_get0_notAfter(SSL_get0_peer_certificate(client));
    assert_int_equal(ASN1_TIME_cmp_time_t(end, time(NULL) + 3600), 1);
    assert_int_equal(rig_certificates(rig), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_request_crosses_both_sides_and_the_session_is_reused),
        rig_test(an_upstream_must_prove_its_name),
        rig_test(a_denial_is_readable_for_any_name_or_address),
        rig_test(a_client_that_rejects_the_ca_is_logged_with_the_remedy),
        rig_test(without_a_certificate_tls_fails_until_the_broker_is_back),
        rig_test(the_authority_is_renewed_and_its_leaves_with_it),
    };
    return cmocka_run_group_tests(tests, world_make, NULL);
}
