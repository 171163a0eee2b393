#include <openssl/pem.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/credential-broker/authority.h"
#include "services/credential-broker/secrets/store.h"
#include "tests/unit/broker/desk.h"
#include "tests/unit/broker/fixture_secret_v1.h"
#include "tests/unit/broker/fixture_v1.h"

#define NEW_KEY "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100"
#define NAMES(...) ((const char *[]){__VA_ARGS__, NULL})
#define LEASE &pd_method_lease_secrets
#define PERMIT &pd_method_take_secret_permit

enum { MINUTE_MS = 60000, THREADS = 4, DAY = 24 * 3600 };

static void version_1_opens(void **state)
{
    desk *self = *state;
    for (size_t i = 0; i < PD_COUNT(v1_statements); i++)
        desk_sql(self, v1_statements[i]);
    desk_sql(self, v1_secret_statement);
    self->tenant_id = "fixture";
    expect(desk_lease(self, "token"),
           "'binding':{'hosts':['a.test']},'version':2},"
           "'value':{'token':'second-value'},'previousValue':{'token':'first-value'}");
    desk_call(self, &pd_method_get_storage_key, "{'tenantId': 'fixture'}");
    char hex[2 * KEY_SIZE + 1];
    pd_hex_encode(hex, ((Paddock__Internal__V1__GetStorageKeyResponse *)self->response)->key.data,
                  KEY_SIZE);
    assert_string_equal(hex, V1_STORAGE_KEY);
}

static void a_grant_opens_only_what_it_names_to_its_own_host(void **state)
{
    desk *self = *state;
    desk_create(self, "named", "named-value");
    desk_create(self, "other", "other-value");
    const char *grant = desk_grant(self, DESK_HOST, MINUTE_MS, NAMES("missing", "NAMED"));
    const char *answer = desk_call(self, LEASE, "{'grant': '%s'}", grant);
    expect(answer, "named-value");
    assert_null(strstr(answer, "other"));
    expect(desk_call(self, PERMIT, "{'grant': '%s', 'secretName': 'other'}", grant),
           "permission_denied");

    const char *foreign = desk_grant(self, "two", MINUTE_MS, NAMES("named"));
    for (int remembered = 0; remembered < 2; remembered++)
        expect(desk_call(self, LEASE, "{'grant': '%s'}", foreign), "permission_denied");
    expect(
        desk_call(self, LEASE, "{'grant': '%s'}", desk_grant(self, DESK_HOST, -1, NAMES("named"))),
        "unauthenticated");
    expect(desk_call(self, LEASE, "{'grant': '%.*sAAAAAAAA'}", (int)strlen(grant) - 8, grant),
           "unauthenticated");
    expect(desk_call(self, LEASE, "{}"), "unauthenticated");
    assert_int_equal(grants_check(self->broker.grants, grant, DESK_HOST,
                                  pd_wall_ms() + 2 * MINUTE_MS, &(pd_egress_grant){0}, &self->arena,
                                  NULL),
                     -1);
    self->tenant_id = "theirs";
    assert_string_equal(desk_lease(self, "named"), "{}");
}

static void an_owners_secret_goes_only_to_that_owners_sandboxes(void **state)
{
    desk *self = *state;
    desk_create(self, "shared", "shared-value");
    desk_call(self, &pd_method_create_secret,
              "{'name': 'hers', 'owner': 'Ada', 'value': {'token': 'her-value'}, "
              "'binding': {'hosts': ['a.test']}}");
    assert_string_equal(desk_lease(self, "hers"), "{}");
    self->owner = "bob";
    assert_string_equal(desk_lease(self, "hers"), "{}");
    expect(desk_call(self, PERMIT, "{'grant': '%s', 'secretName': 'hers'}",
                     desk_grant(self, DESK_HOST, MINUTE_MS, NAMES("hers"))),
           "not_found");
    self->owner = "ada";
    expect(desk_lease(self, "hers"), "her-value");
    expect(desk_lease(self, "shared"), "shared-value");
}

static void a_value_opens_only_in_its_own_place(void **state)
{
    desk *self = *state;
    static const char *const changes[] = {
        "UPDATE secrets SET sealed_value = sealed_previous WHERE lower_name = 'key'",
        "UPDATE secrets SET sealed_previous = (SELECT sealed_value FROM secrets WHERE lower_name = "
        "'other')",
        "UPDATE secrets SET sealed_value = set_byte(sealed_value, 40, get_byte(sealed_value, 40) # "
        "1)",
        "UPDATE secrets SET sealed_value = substr(sealed_value, 1, 30)",
        "UPDATE secrets SET sealed_value = set_byte(sealed_value, 0, 2)",
    };
    for (size_t i = 0; i < PD_COUNT(changes); i++) {
        desk_sql(self, "DELETE FROM secrets");
        desk_create(self, "other", "other-value");
        desk_create(self, "key", "first-value");
        desk_call(self, &pd_method_update_secret,
                  "{'secret': 'key', 'value': {'token': 'second-value'}}");
        expect(desk_lease(self, "key"), "second-value");
        desk_sql(self, changes[i]);
        expect(desk_lease(self, "key"), i + 1 < PD_COUNT(changes) ? "data_loss" : "run a newer");
    }
}

static void run_in_threads(void *(*work)(void *), void *user, void *results[THREADS])
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, user), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], &results[i]);
}

static void *take_ten(void *user)
{
    const desk *self = user;
    const Paddock__V1__CreateSecretResponse *made = self->response;
    int *granted = pd_new(int);
    for (int i = 0; i < 10; i++) {
        uint32_t wait_ms;
        *granted +=
            secrets_take_permit(self->broker.db, made->secret, &wait_ms, NULL) == 0 && wait_ms == 0;
    }
    return granted;
}

static void replicas_share_a_rate(void **state)
{
    desk *self = *state;
    desk_call(self, &pd_method_create_secret,
              "{'name': 'key', 'value': {'token': 'x'}, "
              "'binding': {'hosts': ['a.test'], 'requestsPerMinute': 17}}");
    void *results[THREADS];
    run_in_threads(take_ten, self, results);
    int granted = 0;
    for (size_t i = 0; i < THREADS; i++) {
        granted += *(int *)results[i];
        free(results[i]);
    }
    assert_int_equal(granted, 17);

    const char *grant = desk_grant(self, DESK_HOST, MINUTE_MS, NAMES("Key"));
    expect(desk_call(self, PERMIT, "{'grant': '%s', 'secretName': 'key'}", grant),
           "retryAfterMilliseconds");
    desk_sql(self, "UPDATE secret_permits SET start_time = start_time - interval '1 minute'");
    assert_string_equal(desk_call(self, PERMIT, "{'grant': '%s', 'secretName': 'key'}", grant),
                        "{}");
    desk_call(self, &pd_method_delete_secret, "{'secret': 'key'}");
    expect(desk_call(self, PERMIT, "{'grant': '%s', 'secretName': 'key'}", grant), "not_found");
}

static void the_scheduler_learns_of_secrets_in_its_own_order(void **state)
{
    desk *self = *state;
    desk_create(self, "a", "hidden");
    desk_create(self, "b", "hidden");
    const char *answer =
        desk_call(self, &pd_method_describe_secrets, "{'tenantId': 'ours', 'names': ['B', 'a']}");
    expect(strstr(answer, "'name':'b'"), "'name':'a'");
    assert_null(strstr(answer, "hidden"));
    expect(
        desk_call(self, &pd_method_describe_secrets, "{'tenantId': 'ours', 'names': ['a', 'a,b']}"),
        "'a,b' was not found");
    assert_string_equal(self->failure.reason, PD_REASON_SECRET_NOT_FOUND);
}

static void a_deleted_tenant_leaves_nothing(void **state)
{
    desk *self = *state;
    for (int i = 0; i < 2; i++, self->tenant_id = "theirs")
        desk_call(self, &pd_method_create_secret,
                  "{'name': 'key', 'value': {'token': 'x'}, 'binding': {'hosts': ['a.test']}, "
                  "'idempotencyKey': 'k'}");
    assert_string_equal(desk_call(self, &pd_method_destroy_tenant_key, "{'tenantId': 'theirs'}"),
                        "{}");
    expect(desk_create(self, "late", "x"), "destroyed");
    assert_string_equal(desk_lease(self, "key"), "{}");
    assert_int_equal(query_number(self->broker.db, "SELECT count(*) FROM secrets"), 1);
    assert_int_equal(query_number(self->broker.db, "SELECT count(*) FROM secret_calls"), 1);
}

static void *fetch_authority(void *user)
{
    pd_autoarena pd_arena arena = {0};
    const char *pem = authority_certificate(user, time(NULL), &arena, NULL);
    return pd_strdup(pem ? pem : "");
}

static X509 *parse(const char *pem)
{
    BIO *in = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);
    BIO_free(in);
    assert_non_null(certificate);
    return certificate;
}

static int verify_chain(const char *root, const char *middle, const char *leaf, time_t when)
{
    X509 *certificates[] = {parse(root), parse(middle), parse(leaf)};
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    STACK_OF(X509) *sent = sk_X509_new_null();
    X509_STORE_add_cert(store, certificates[0]);
    sk_X509_push(sent, certificates[1]);
    X509_STORE_CTX_init(check, store, certificates[2], sent);
    X509_STORE_CTX_set_default(check, "ssl_server");
    X509_STORE_CTX_set_flags(check, X509_V_FLAG_X509_STRICT);
    X509_STORE_CTX_set_time(check, 0, when);
    X509_verify_cert(check);
    int result = X509_STORE_CTX_get_error(check);
    X509_STORE_CTX_free(check);
    X509_STORE_free(store);
    sk_X509_free(sent);
    for (size_t i = 0; i < PD_COUNT(certificates); i++)
        X509_free(certificates[i]);
    return result;
}

static const char *certify(desk *self, const char *host, const char *public_key)
{
    pd_autobuffer pd_buffer escaped = {0};
    for (; *public_key; public_key++)
        pd_buffer_printf(&escaped, "\\u%04x", *public_key);
    return desk_call(self, &pd_method_issue_interception_certificate,
                     "{'grant': '%s', 'publicKey': '%s'}",
                     desk_grant(self, host, MINUTE_MS, NAMES("key")), pd_buffer_text(&escaped));
}

static void one_authority_serves_all_replicas_and_outlasts_a_rotation(void **state)
{
    desk *self = *state;
    desk_create(self, "key", "first-value");
    void *results[THREADS];
    run_in_threads(fetch_authority, &self->broker, results);
    scratch_write(self->network->folder, "master.key", NEW_KEY "\n" V1_MASTER_KEY, &self->arena);
    expect(desk_call(self, &pd_method_rewrap_tenant_keys, "{}"), "'rewrappedCount':'2'");
    scratch_write(self->network->folder, "master.key", NEW_KEY, &self->arena);
    expect(desk_lease(self, "key"), "first-value");

    desk_call(self, &pd_method_get_interception_authority, "{}");
    const char *root =
        ((Paddock__Internal__V1__GetInterceptionAuthorityResponse *)self->response)->certificate;
    for (size_t i = 0; i < THREADS; i++) {
        assert_string_equal(results[i], root);
        free(results[i]);
    }
    pd_autofree char *key = pd_pki_new_key(NULL);
    pd_autofree char *public_key = pd_pki_public_key(key, NULL);
    expect(certify(self, "two", public_key), "permission_denied");
    expect(certify(self, DESK_HOST, "no key"), "invalid_argument");
    expect(certify(self, DESK_HOST, public_key), "BEGIN CERTIFICATE");
    pd_credential middle = {
        ((Paddock__Internal__V1__IssueInterceptionCertificateResponse *)self->response)
            ->certificate,
        key};
    pd_autocredential pd_credential leaf = {0};
    time_t now = time(NULL);
    assert_int_equal(pd_pki_issue(&middle, NAMES("a.test"), (pd_validity){now - DAY, now + 9 * DAY},
                                  &leaf, NULL),
                     0);
    assert_int_equal(verify_chain(root, middle.certificate, leaf.certificate, now), X509_V_OK);
    assert_int_equal(verify_chain(root, middle.certificate, leaf.certificate, now + DAY + 1),
                     X509_V_ERR_CERT_HAS_EXPIRED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(version_1_opens),
        desk_test(a_grant_opens_only_what_it_names_to_its_own_host),
        desk_test(an_owners_secret_goes_only_to_that_owners_sandboxes),
        desk_test(a_value_opens_only_in_its_own_place),
        desk_test(replicas_share_a_rate),
        desk_test(the_scheduler_learns_of_secrets_in_its_own_order),
        desk_test(a_deleted_tenant_leaves_nothing),
        desk_test(one_authority_serves_all_replicas_and_outlasts_a_rotation),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
