#include "common/base/text.h"
#include "common/policy/secret_name.h"
#include "common/token/outside_token.h"
#include "paddock/internal/v1/issuer.methods.h"
#include "paddock/v1/identity.methods.h"
#include "services/credential-broker/issuer/claims.h"
#include "services/credential-broker/issuer/issuer.h"
#include "tests/unit/broker/desk.h"

#define START (INT64_C(13000000) * TOKEN_PERIOD_SECONDS)

static const Paddock__Internal__V1__LeasedSecret *lease_at(desk *self, int64_t now)
{
    pd_arena *arena = &self->arena;
    pd_egress_grant grant = {
        {self->tenant_id, "s1"},
        .owner = "",
        .chain = pd_chain_begin("", (pd_chain_link){PD_LINK_KIND(SANDBOX), "s1"}, arena),
        .tokens = "first one\nsecond two\n"};
    Paddock__Internal__V1__LeaseSecretsResponse response = {
        .secrets = pd_arena_array(arena, PD_MAX_POLICY_SECRETS, sizeof(void *))};
    if (issuer_lease(&self->broker, &grant, now, &response, arena, &self->failure) < 0)
        return NULL;
    assert_int_equal(response.n_secrets, 2);
    assert_string_equal(response.secrets[1]->secret->name, "tokens.second");
    return response.secrets[1];
}

static const Paddock__V1__Issuer *issuer_of(desk *self)
{
    expect(desk_call(self, &pd_method_get_issuer, "{}"),
           "'jwksUrl':'https://paddock.test/identity/");
    return ((Paddock__V1__GetIssuerResponse *)self->response)->issuer;
}

static bool is_valid(desk *self, const char *text, int64_t now)
{
    const Paddock__V1__Issuer *found = issuer_of(self);
    pd_auto(json_t) json_t *keys = pd_jwks_parse(found->jwks, strlen(found->jwks), NULL);
    pd_autooutside pd_outside_token token = {0};
    pd_expected_claims expected = {found->url, (char *[]){"two"}, 1, now * 1000};
    return pd_outside_token_read(text, &token, NULL) == 0 &&
           pd_outside_token_check_signature(&token, keys, &(bool){false}, NULL) == 0 &&
           pd_outside_token_check_claims(&token, expected, &(int64_t){0}, NULL) == 0;
}

static void every_replica_gives_the_only_two_valid_tokens(void **state)
{
    desk *self = *state;
    const char *first = lease_at(self, START)->value->token;
    issuer_free(self->broker.issuer);
    self->broker.issuer = issuer_new("https://paddock.test", NULL);
    assert_string_equal(lease_at(self, START + TOKEN_PERIOD_SECONDS - 1)->value->token, first);

    const Paddock__Internal__V1__LeasedSecret *next = lease_at(self, START + TOKEN_PERIOD_SECONDS);
    assert_string_not_equal(next->value->token, first);
    assert_string_equal(next->previous_value->token, first);
    assert_true(is_valid(self, first, START + 2 * TOKEN_PERIOD_SECONDS - 1));
    assert_false(is_valid(self, first, START + 2 * TOKEN_PERIOD_SECONDS));
    self->tenant_id = "theirs";
    assert_false(is_valid(self, first, START));
}

static void a_rotation_happens_once_and_the_old_key_then_leaves_the_set(void **state)
{
    desk *self = *state;
    const char *old = lease_at(self, START)->value->token;
    const char *rotated = desk_call(self, &pd_method_rotate_issuer_key, "{'idempotencyKey':'k'}");
    assert_string_equal(desk_call(self, &pd_method_rotate_issuer_key, "{'idempotencyKey':'k'}"),
                        rotated);
    const char *new = lease_at(self, START)->value->token;
    assert_string_not_equal(new, old);
    assert_true(is_valid(self, old, START));
    desk_sql(self, "UPDATE issuer_keys SET listed_until = listed_until - interval '10 minutes'");
    assert_false(is_valid(self, old, START));
    assert_true(is_valid(self, new, START));

    desk_sql(self, "INSERT INTO issuer_keys SELECT 'ours', n, '', NULL, now(), '-infinity' "
                   "FROM generate_series(1, 6) AS n");
    expect(desk_call(self, &pd_method_rotate_issuer_key, "{}"), "resource_exhausted");
}

static void a_key_opens_only_for_its_tenant_and_goes_with_it(void **state)
{
    desk *self = *state;
    issuer_of(self);
    self->tenant_id = "theirs";
    desk_create(self, "any", "made-up");
    desk_sql(self, "INSERT INTO issuer_keys SELECT 'theirs', id, jwk, sealed_key, create_time "
                   "FROM issuer_keys");
    assert_null(lease_at(self, START));
    assert_int_equal(self->failure.code, PD_DATA_LOSS);

    self->tenant_id = "ours";
    desk_call(self, &pd_method_destroy_tenant_key, "{'tenantId':'ours'}");
    assert_null(lease_at(self, START));
    expect(desk_call(self, &pd_method_find_issuer, "{'tenantId':'ours'}"), "not_found");
}

static void without_its_url_it_says_what_to_set(void **state)
{
    desk *self = *state;
    assert_null(issuer_new("paddock.test", NULL));
    issuer_free(self->broker.issuer);
    self->broker.issuer = issuer_new(NULL, NULL);
    expect(desk_call(self, &pd_method_get_issuer, "{}"), "issuer.url");
    expect(desk_call(self, &pd_method_describe_secrets, "{'tenantId':'ours','sendsTokens':true}"),
           "failed_precondition");
    assert_string_equal(desk_lease(self, "absent"), "{}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(every_replica_gives_the_only_two_valid_tokens),
        desk_test(a_rotation_happens_once_and_the_old_key_then_leaves_the_set),
        desk_test(a_key_opens_only_for_its_tenant_and_goes_with_it),
        desk_test(without_its_url_it_says_what_to_set),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
