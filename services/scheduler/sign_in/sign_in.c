/* Anyone can send a token, so its provider is asked at most once in each pause, by one replica. */
#include "services/scheduler/sign_in/sign_in.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/metrics.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/token/outside_token.h"
#include "services/scheduler/sign_in/discovery.h"
#include "services/scheduler/store/keys.h"
#include "services/scheduler/store/providers.h"
#include "services/scheduler/store/tenants.h"

enum { READING_PAUSE_MS = 5000, READING_PATIENCE_MS = 2 * DISCOVERY_TIMEOUT_MS + 1000 };

/* Signing keys are read again at the first age, and serve until the second if that fails. */
#define KEYS_FRESH_FOR (300 * US_PER_SECOND)
#define KEYS_USABLE_FOR US_PER_HOUR

static pd_metric readings = {"paddock_provider_key_reads_total",
                             PD_COUNTER,
                             "Tries to read a provider's signing keys again.",
                             {"outcome"}};

struct claimant {
    struct scheduler *scheduler;
    pd_arena *arena;
    const pd_outside_token *token;
    const char *issuer;
    struct known_provider known;
    int64_t expire_ms;
    struct admission admission;
    const char *secret;
    Paddock__V1__Key *key;
};

static int find_provider(struct claimant *claimant, pd_error *err)
{
    if (providers_find(claimant->scheduler->db, claimant->issuer, &claimant->known, claimant->arena,
                       err) < 0)
        return -1;
    const Paddock__V1__Provider *provider = claimant->known.provider;
    if (!provider)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the token's issuer '%.200s' is not a registered provider",
                       claimant->issuer);
    pd_expected_claims expected = {provider->issuer, provider->audiences, provider->n_audiences,
                                   pd_wall_ms()};
    return pd_outside_token_check_claims(claimant->token, expected, &claimant->expire_ms, err);
}

/* Afterwards `known` has the newest keys that any replica has got. */
static int read_keys_again(struct claimant *claimant, pd_error *err)
{
    const struct known_provider *known = &claimant->known;
    pd_db *db = claimant->scheduler->db;
    bool won;
    if (providers_begin_reading(db, known, READING_PAUSE_MS, READING_PATIENCE_MS, &won, err) < 0)
        return -1;
    if (won) {
        const char *jwks =
            discovery_read_keys(claimant->scheduler->web, known->provider, claimant->arena, err);
        pd_metric_add(&readings, PD_LABELS(jwks ? "ok" : "failed"), 1);
        if (!jwks)
            pd_log_warn("cannot read the keys of provider %s: %s", known->provider->name,
                        err->message);
        if (providers_end_reading(db, known, jwks, err) < 0)
            return -1;
    }
    return find_provider(claimant, err);
}

static bool has_keys_within(const struct known_provider *known, int64_t age)
{
    return *known->provider->jwks || pd_wall_us() - known->read_time < age;
}

static int check_signature(const struct claimant *claimant, bool *lacks_key, pd_error *err)
{
    const struct known_provider *known = &claimant->known;
    *lacks_key = true;
    if (!has_keys_within(known, KEYS_USABLE_FOR))
        return pd_fail_reason(err, PD_UNAVAILABLE, PD_REASON_PROVIDER_UNAVAILABLE,
                              "the signing keys of the provider %s cannot be read; try again, or "
                              "ask the operator to look at the scheduler's log",
                              known->provider->name);
    pd_auto(json_t) json_t *keys = pd_jwks_parse(known->jwks, strlen(known->jwks), err);
    return keys ? pd_outside_token_check_signature(claimant->token, keys, lacks_key, err) : -1;
}

static int verify(struct claimant *claimant, pd_error *err)
{
    bool lacks_key;
    if (find_provider(claimant, err) < 0)
        return -1;
    if (has_keys_within(&claimant->known, KEYS_FRESH_FOR)) {
        if (check_signature(claimant, &lacks_key, err) == 0)
            return 0;
        if (!lacks_key || *claimant->known.provider->jwks)
            return -1;
    }
    if (read_keys_again(claimant, err) < 0)
        return -1;
    if (check_signature(claimant, &lacks_key, err) == 0)
        return 0;
    if (lacks_key && claimant->known.reading_since)
        return pd_fail(err, PD_ABORTED, "the provider's keys are being read");
    return -1;
}

static int find_tenant(pd_db_transaction *transaction, const struct claimant *claimant,
                       Paddock__V1__Tenant **tenant, pd_error *err)
{
    const struct admission *admission = &claimant->admission;
    const char *wanted = *admission->tenant_id ? admission->tenant_id : admission->tenant_name;
    if (tenants_find(transaction, wanted, tenant, claimant->arena, err) < 0)
        return -1;
    if (!*tenant || !pd_text_equal((*tenant)->name, admission->tenant_name))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the token is admitted to the tenant '%.80s', which does not exist, or was "
                       "deleted after the rule was set",
                       admission->tenant_name);
    return 0;
}

static int add_key(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct claimant *claimant = user;
    const struct admission *admission = &claimant->admission;
    Paddock__V1__Tenant *tenant;
    bool held;
    if (providers_hold(transaction, &claimant->known, &held, err) < 0 ||
        find_tenant(transaction, claimant, &tenant, err) < 0)
        return -1;
    if (!held)
        return pd_fail(err, PD_ABORTED, "the provider has just changed");
    struct new_key key = {.tenant_id = tenant->id,
                          .name = "token",
                          .role = admission->role,
                          .secret = claimant->secret,
                          .owner = admission->chain->owner,
                          .expire_time = claimant->expire_ms * US_PER_MS,
                          .chain = admission->chain,
                          .provider = claimant->known.provider->name,
                          .sign_in_lifetime_ms = admission->max_lifetime_ms};
    return keys_add(transaction, &key, &claimant->key, claimant->arena, err);
}

static int look_up_key(struct claimant *claimant, pd_error *err)
{
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    pd_api_key_hash(claimant->secret, hash);
    return keys_find_by_hash(claimant->scheduler->db, (ProtobufCBinaryData){sizeof hash, hash},
                             &claimant->key, claimant->arena, err);
}

/* The signature is left out of the key's secret: anyone can turn one of ECDSA's into another. */
static int find_or_add_key(struct claimant *claimant, pd_error *err)
{
    const pd_buffer *text = &claimant->token->signed_text;
    claimant->secret =
        pd_arena_format(claimant->arena, "%s %s %.*s", claimant->known.revision,
                        claimant->admission.tenant_name, (int)text->length, (char *)text->data);
    if (look_up_key(claimant, err) < 0 ||
        (!claimant->key && pd_db_transact(claimant->scheduler->db, add_key, claimant, err) < 0))
        return -1;
    return claimant->key ? 0 : look_up_key(claimant, err);
}

int sign_in_find_key(struct scheduler *scheduler, const char *secret, Paddock__V1__Key **key,
                     pd_arena *arena, pd_error *err)
{
    /* The caller's arena lasts over all its tries. */
    pd_autoarena pd_arena scratch = {0};
    const char *slash = strchr(secret, '/');
    const char *tenant = slash ? pd_arena_copy(&scratch, secret, (size_t)(slash - secret)) : NULL;
    pd_autooutside pd_outside_token token = {0};
    if (pd_outside_token_read(slash ? slash + 1 : secret, &token, err) < 0)
        return -1;
    struct claimant claimant = {scheduler, &scratch, &token,
                                pd_json_member_text(token.claims, "iss")};
    if (!claimant.issuer)
        return pd_fail(err, PD_UNAUTHENTICATED, "the token names no issuer");
    if (verify(&claimant, err) < 0 ||
        provider_admit(claimant.known.provider, token.claims, tenant, &claimant.admission, &scratch,
                       err) < 0 ||
        find_or_add_key(&claimant, err) < 0)
        return -1;
    *key = claimant.key ? pd_message_copy(arena, &claimant.key->base) : NULL;
    return 0;
}
