/* From a provider's token to a fork, on real tables. */
#include <jwt.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include "common/base/clock.h"
#include "common/call/rights.h"
#include "common/message/message.h"
#include "common/token/api_key.h"
#include "common/token/jwk.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/standby.methods.h"
#include "paddock/v1/identity.methods.h"
#include "paddock/v1/network.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/snapshots.methods.h"
#include "paddock/v1/tenants.methods.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

#define ISSUER "https://i.test"
#define ONLY_A "'ceilings':[{'rules':[{'hosts':['a.test']}]}]"

typedef Paddock__Internal__V1__ResolveKeyResponse key_record;

static char *private_pem, *jwks;
static pd_error failure;

static int setup(void **state)
{
    EVP_PKEY *pair = EVP_RSA_gen(2048);
    BIO *out = BIO_new(BIO_s_mem());
    assert_int_equal(PEM_write_bio_PrivateKey(out, pair, NULL, NULL, 0, NULL, NULL), 1);
    char *text;
    int length = (int)BIO_get_mem_data(out, &text);
    private_pem = pd_format("%.*s", length, text);
    pd_auto(json_t) json_t *set = json_pack("{s[o]}", "keys", pd_jwk_export_rsa(pair));
    jwks = json_dumps(set, 0);
    BIO_free(out);
    EVP_PKEY_free(pair);
    return postgres_setup(state);
}

static int teardown(void **state)
{
    free(private_pem);
    free(jwks);
    return postgres_teardown(state);
}

static void set_provider(const char *role)
{
    Paddock__V1__SetProviderRequest *request = parse(
        &paddock__v1__set_provider_request__descriptor,
        pd_arena_format(&arena,
                        "{'provider':{'name':'p','issuer':'" ISSUER "','audiences':['us'],'rules':["
                        "{'claims':{'sub':'ada'},'tenant':'t','ownerClaim':'sub','role':'%s'}]}}",
                        role));
    request->provider->jwks = jwks;
    plane_key = NULL;
    if (!plane_try(&pd_method_set_provider, &request->base, (pd_rpc_options){0}, &arena, &failure))
        fail_msg("%s", failure.message);
}

static char *token_for(const char *subject, const char *audience, int64_t seconds)
{
    jwt_t *jwt;
    assert_int_equal(
        jwt_new(&jwt) || jwt_add_grant(jwt, "iss", ISSUER) || jwt_add_grant(jwt, "sub", subject) ||
            jwt_add_grant(jwt, "aud", audience) ||
            jwt_add_grant_int(jwt, "exp", pd_wall_ms() / 1000 + seconds) ||
            jwt_set_alg(jwt, JWT_ALG_RS256, (uint8_t *)private_pem, (int)strlen(private_pem)),
        0);
    pd_autofree char *text = jwt_encode_str(jwt);
    jwt_free(jwt);
    return pd_arena_strdup(&arena, text);
}

static const key_record *resolve_as(const char *secret, bool knows_agents)
{
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    pd_api_key_hash(secret, hash);
    Paddock__Internal__V1__ResolveKeyRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_KEY_REQUEST__INIT;
    request.knows_agents = knows_agents;
    if (pd_api_key_well_formed(secret))
        request.key_hash = (ProtobufCBinaryData){sizeof hash, hash};
    else
        request.provider_token = (char *)secret;
    const key_record *key =
        plane_try(&pd_method_resolve_key, &request.base, (pd_rpc_options){0}, &arena, &failure);
    if (!key && failure.code != PD_UNAUTHENTICATED)
        fail_msg("%s", failure.message);
    return key;
}

static bool works(const char *secret)
{
    return resolve_as(secret, true) != NULL;
}

static const key_record *become(const char *secret)
{
    if (!(plane_key = resolve_as(secret, true)))
        fail_msg("%s", failure.message);
    return plane_key;
}

static const char *sign_in(const char *token)
{
    become(token);
    return ((Paddock__V1__SignInResponse *)CALL(sign_in, "{}"))->secret;
}

static const char *mint(const char *maker, const char *scope)
{
    become(maker);
    return ((Paddock__V1__MintKeyResponse *)CALL(mint_key, "{'name':'bot','scope':{%s}}", scope))
        ->secret;
}

static void a_token_is_one_key_and_takes_its_descendants_with_it(void **state)
{
    (void)state;
    set_provider("ROLE_MEMBER");
    assert_false(works(token_for("ada", "us", -1)) || works(token_for("ada", "them", 600)) ||
                 works(token_for("bob", "us", 600)));
    const char *token = token_for("ada", "us", 600);
    const char *id = become(token)->key_id;
    assert_string_equal(become(pd_arena_format(&arena, "t/%s", token))->key_id, id);
    assert_false(works(pd_arena_format(&arena, "u/%s", token)));

    const char *user = sign_in(token), *agent = mint(user, ""), *deeper = mint(agent, "");
    assert_string_equal(pd_chain_text(become(deeper)->chain, &arena),
                        "user ada (ada) > agent bot > agent bot");
    assert_null(resolve_as(agent, false));
    assert_contains(REFUSAL(sign_in, "{}"), "permission_denied");
    assert_contains(REFUSAL(revoke_key, "{'keyId':'%s'}", id), "permission_denied");

    set_provider("ROLE_MEMBER");
    const Paddock__V1__ListKeysResponse *all = CALL(list_keys, "{'all':true}");
    assert_int_equal(all->n_keys, 4);
    assert_string_equal(plane_json(CALL(list_keys, "{}")), "{}");
    CALL(revoke_key, "{'keyId':'%s'}", id);
    assert_false(works(token) || works(user) || works(agent) || works(deeper));
}

static void a_change_to_a_provider_revokes_and_its_tokens_get_the_new_role(void **state)
{
    (void)state;
    set_provider("ROLE_ADMIN");
    const char *token = token_for("ada", "us", 600), *user = sign_in(token);
    const char *agent = mint(user, "");
    set_provider("ROLE_READ_ONLY");
    assert_false(works(user) || works(agent));
    assert_int_equal(become(token)->role, PD_ROLE(READ_ONLY));
    user = sign_in(token);
    plane_key = NULL;
    assert_contains(plane_json(CALL(list_providers, "{}")), "'tenantId':'t'");
    CALL(delete_provider, "{'name':'p'}");
    assert_false(works(token) || works(user));
}

static void users_and_agents_keys_take_no_room_in_a_standbys_list(void **state)
{
    (void)state;
    plane_number("DELETE FROM api_keys");
    set_provider("ROLE_ADMIN");
    const char *user = sign_in(token_for("ada", "us", 600));
    mint(user, "");
    const Paddock__V1__CreateKeyResponse *made = CALL(create_key, "{}");
    mint(made->secret, "");

    const Paddock__Internal__V1__ListAnswersResponse *page =
        CALL(list_answers, "{'kind':'ANSWER_KIND_KEY','pageSize':2}");
    assert_int_equal(page->n_answers, 1);
    assert_string_equal(page->next_page_token, "");
    key_record *listed;
    assert_ok(pd_message_decode(pd_method_resolve_key.response, page->answers[0]->response.data,
                                page->answers[0]->response.len, &arena, &listed, &failure),
              &failure);
    assert_non_null(listed->expire_time);
    assert_string_equal(plane_json(listed), plane_json(become(made->secret)));
}

static const char *effective(const char *sandbox_id)
{
    const Paddock__V1__GetSandboxPolicyResponse *policies =
        CALL(get_sandbox_policy, "{'sandboxId':'%s'}", sandbox_id);
    return plane_json(policies->effective);
}

static void a_sandbox_and_its_forks_keep_the_chain_and_the_scope(void **state)
{
    (void)state;
    set_provider("ROLE_MEMBER");
    const char *user = sign_in(token_for("ada", "us", 600));
    const char *other = mint(user, "'audiences':['*']");
    const char *agent_id = become(mint(user, ONLY_A ",'audiences':['api']"))->key_id;
    assert_contains(REFUSAL(create_sandbox, "{'tokens':{'t':'else'}}"), "OUT_OF_SCOPE");
    const Paddock__V1__Sandbox *root =
        ((Paddock__V1__CreateSandboxResponse *)CALL(create_sandbox, "{'tokens':{'t':'api'}}"))
            ->sandbox;
    assert_string_equal(root->spiffe_id,
                        pd_arena_format(&arena, "spiffe://t.paddock/user/p/ada/agent/%s/sandbox/%s",
                                        agent_id, root->id));
    assert_contains(effective(root->id), "CEILING_KIND_CHAIN");
    assert_contains(REFUSAL(create_snapshot, "{'sandboxId':'%s','name':'app'}", root->id),
                    "OUT_OF_SCOPE");

    const Paddock__V1__ForkSandboxResponse *same =
        CALL(fork_sandbox, "{'sandboxId':'%s'}", root->id);
    const Paddock__V1__Sandbox *child = same->children[0]->sandbox;
    assert_string_equal(child->spiffe_id,
                        pd_arena_format(&arena, "%s/fork/%s", root->spiffe_id, child->id));
    assert_int_equal(child->n_tokens, 1);
    assert_contains(
        REFUSAL(fork_sandbox, "{'sandboxId':'%s','scope':{'secrets':['s']}}", child->id),
        "OUT_OF_SCOPE");
    const Paddock__V1__ForkSandboxResponse *less =
        CALL(fork_sandbox, "{'sandboxId':'%s','scope':{'ceilings':[{}]}}", child->id);
    assert_int_equal(less->children[0]->sandbox->n_tokens, 0);
    assert_contains(effective(less->children[0]->sandbox->id), "a.test");
    assert_contains(effective(less->children[0]->sandbox->id),
                    "{'kind':'CEILING_KIND_CHAIN','policy':{'defaultAction':'ACTION_DENY'}}");

    become(other);
    assert_contains(REFUSAL(connect_sandbox, "{'sandboxId':'%s'}", child->id), "OUT_OF_SCOPE");
    become(user);
    CALL(connect_sandbox, "{'sandboxId':'%s'}", child->id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(a_token_is_one_key_and_takes_its_descendants_with_it),
        plane_test(a_change_to_a_provider_revokes_and_its_tokens_get_the_new_role),
        plane_test(users_and_agents_keys_take_no_room_in_a_standbys_list),
        plane_test(a_sandbox_and_its_forks_keep_the_chain_and_the_scope),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
