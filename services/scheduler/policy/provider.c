#include "services/scheduler/policy/provider.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/oidc/oidc.h"
#include "common/token/jwk.h"
#include "services/scheduler/policy/tokens.h"

enum { MAX_NAME = 63, MAX_ISSUER = 512, MAX_AUDIENCES = 16, MAX_RULES = 256, MAX_CLAIMS = 16 };
enum { MAX_SCOPES = 1024 };

#define HOUR_MS (US_PER_HOUR / US_PER_MS)

typedef Paddock__V1__SignInRule sign_in_rule;

static int check_issuer(const char *issuer, pd_error *err)
{
    if (pd_oidc_check_url(issuer, err) < 0)
        return pd_wrap(err, "issuer");
    if (strlen(issuer) > MAX_ISSUER || strpbrk(issuer, "?#") || strstr(issuer, "/.well-known/"))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "issuer: give it as in the tokens' `iss`: at most %d bytes, with no query "
                       "and no /.well-known/ part",
                       MAX_ISSUER);
    return 0;
}

/* Anyone can get a token with any audience from a public provider, so no rule admits all unawares.
 */
static int check_conditions(const sign_in_rule *rule, pd_error *err)
{
    if (rule->n_claims == 0 || rule->n_claims > MAX_CLAIMS)
        return pd_fail(
            err, PD_INVALID_ARGUMENT,
            "claims: give 1 to %d; to admit all of the provider's users, give sub as \"*\"",
            MAX_CLAIMS);
    for (size_t i = 0; i < rule->n_claims; i++)
        if (!*rule->claims[i]->key || !*rule->claims[i]->value)
            return pd_fail(err, PD_INVALID_ARGUMENT, "claims: each needs a name and a value");
    return 0;
}

static int normalize_rule(sign_in_rule *rule, pd_arena *arena, pd_error *err)
{
    rule->tenant_id = "";
    if (!rule->role)
        rule->role = ROLE_MEMBER;
    if (!rule->max_lifetime)
        rule->max_lifetime = pd_duration_new(arena, USUAL_SIGN_IN_HOURS * HOUR_MS);
    int64_t lifetime_ms = pd_duration_ms(rule->max_lifetime);
    if (!*rule->tenant == !*rule->tenant_claim)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give either tenant or tenant_claim");
    if (*rule->owner && *rule->owner_claim)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give owner or owner_claim, and not both");
    if (!pd_role_includes(ROLE_OPERATOR, rule->role))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%d is no role", (int)rule->role);
    if (lifetime_ms <= 0 || lifetime_ms > MAX_SIGN_IN_DAYS * (24 * HOUR_MS))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "max_lifetime must be more than zero, and at most %d days",
                       MAX_SIGN_IN_DAYS);
    if (!(rule->owner = pd_owner_normalize(rule->owner, arena, err)))
        return -1;
    return check_conditions(rule, err);
}

static int check_sizes(const Paddock__V1__Provider *provider, pd_error *err)
{
    if (provider->n_audiences == 0 || provider->n_audiences > MAX_AUDIENCES)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "audiences: give 1 to %d, such as the client id that the provider gave you",
                       MAX_AUDIENCES);
    if (provider->n_rules > MAX_RULES ||
        protobuf_c_message_get_packed_size(&provider->base) > MAX_PROVIDER_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a provider may have %d rules, and %zu KiB in all",
                       MAX_RULES, MAX_PROVIDER_BYTES / PD_KIB);
    return 0;
}

static int normalize_console(const Paddock__V1__Provider *provider, pd_arena *arena, pd_error *err)
{
    Paddock__V1__BrowserClient *client = provider->console;
    if (!*client->scopes)
        client->scopes = PD_OIDC_USUAL_SCOPES;
    if (strlen(client->scopes) > MAX_SCOPES ||
        !strstr(pd_arena_format(arena, " %s ", client->scopes), " openid "))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "scopes must include openid, with spaces between them, in at most %d bytes",
                       MAX_SCOPES);
    for (size_t i = 0; i < provider->n_audiences; i++)
        if (pd_text_equal(provider->audiences[i], client->client_id))
            return 0;
    return pd_fail(
        err, PD_INVALID_ARGUMENT,
        "client_id must be among the audiences, because its ID tokens name it as theirs");
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(pd_string_pair *const *)left)->key, (*(pd_string_pair *const *)right)->key);
}

int provider_normalize(Paddock__V1__Provider *provider, pd_arena *arena, pd_error *err)
{
    if (!pd_text_is_name(provider->name, MAX_NAME))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a provider's name is 1 to %d lower-case letters, digits and hyphens",
                       MAX_NAME);
    if (check_issuer(provider->issuer, err) < 0 || check_sizes(provider, err) < 0)
        return -1;
    for (size_t i = 0; i < provider->n_audiences; i++)
        if (tokens_check_audience(provider->audiences[i], err) < 0)
            return pd_wrap(err, "audiences[%zu]", i);
    if (provider->console && normalize_console(provider, arena, err) < 0)
        return pd_wrap(err, "console");
    for (size_t i = 0; i < provider->n_rules; i++) {
        sign_in_rule *rule = provider->rules[i];
        if (normalize_rule(rule, arena, err) < 0)
            return pd_wrap(err, "rules[%zu]", i);
        /* So that the same provider has the same bytes, and setting it again revokes nothing. */
        qsort(rule->claims, rule->n_claims, sizeof *rule->claims, by_name);
    }
    return 0;
}

static const json_t *find_nested(const json_t *object, const char *name)
{
    const json_t *whole = json_object_get(object, name);
    for (const char *dot = name; !whole && (dot = strchr(dot, '.')); dot++) {
        const json_t *inner = json_object_getn(object, name, (size_t)(dot - name));
        whole = json_is_object(inner) ? find_nested(inner, dot + 1) : NULL;
    }
    return whole;
}

/* Many providers let a user enter any address. Some say "true" as text. */
static const json_t *find_claim(const json_t *claims, const char *name)
{
    const json_t *verified = json_object_get(claims, "email_verified");
    if (pd_text_equal(name, "email") && !json_is_true(verified) &&
        !pd_text_equal(json_string_value(verified), "true"))
        return NULL;
    return find_nested(claims, name);
}

/* NULL for a list, an object, a fraction or null. */
static const char *text_of(const json_t *value, pd_arena *arena)
{
    if (json_is_integer(value))
        return pd_arena_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return json_is_string(value) ? pd_arena_strdup(arena, json_string_value(value)) : NULL;
}

static bool is_same(char a, char b, bool any_case)
{
    return any_case ? tolower((unsigned char)a) == tolower((unsigned char)b) : a == b;
}

/* After a mismatch, the last star takes one more character. */
static bool matches(const char *pattern, const char *text, bool any_case)
{
    const char *star = NULL, *taken = NULL;
    while (*text) {
        if (*pattern == '*') {
            star = ++pattern;
            taken = text;
        } else if (is_same(*pattern, *text, any_case)) {
            pattern++;
            text++;
        } else if (star) {
            pattern = star;
            text = ++taken;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static bool has_claim(const json_t *claims, const char *name, const char *pattern)
{
    pd_autoarena pd_arena arena = {0};
    const json_t *claim = find_claim(claims, name);
    size_t count = json_is_array(claim) ? json_array_size(claim) : 1;
    for (size_t i = 0; i < count; i++) {
        const char *text = text_of(json_is_array(claim) ? json_array_get(claim, i) : claim, &arena);
        if (text && matches(pattern, text, pd_text_equal(name, "email")))
            return true;
    }
    return false;
}

static bool has_all_claims(const sign_in_rule *rule, const json_t *claims)
{
    for (size_t i = 0; i < rule->n_claims; i++)
        if (!has_claim(claims, rule->claims[i]->key, rule->claims[i]->value))
            return false;
    return true;
}

/* NULL if the rule gives no tenant, or not the one that is wanted. Of a list, the first is usual.
 */
static const char *tenant_of(const sign_in_rule *rule, const json_t *claims, const char *wanted,
                             pd_arena *arena)
{
    if (*rule->tenant)
        return !wanted || pd_text_equal(wanted, rule->tenant) ? rule->tenant : NULL;
    if (wanted)
        return has_claim(claims, rule->tenant_claim, wanted) ? wanted : NULL;
    const json_t *claim = find_claim(claims, rule->tenant_claim);
    return text_of(json_is_array(claim) ? json_array_get(claim, 0) : claim, arena);
}

/* A token that lacks the claim would otherwise act for the whole tenant. */
static const char *owner_of(const sign_in_rule *rule, const json_t *claims, pd_arena *arena,
                            pd_error *err)
{
    if (!*rule->owner_claim)
        return rule->owner;
    const char *given = text_of(find_claim(claims, rule->owner_claim), arena);
    const char *owner = pd_text_empty(given) ? NULL : pd_owner_normalize(given, arena, NULL);
    if (!owner)
        pd_error_set(err, PD_UNAUTHENTICATED, "",
                     "the token's claim '%.80s' must name its owner, and is missing, not verified, "
                     "or more than %d letters, digits and any of @._+-",
                     rule->owner_claim, PD_MAX_OWNER);
    return owner;
}

static int check_subject(const char *subject, pd_error *err)
{
    if (pd_text_empty(subject) || strlen(subject) > PD_MAX_LINK_ID)
        return pd_fail(err, PD_UNAUTHENTICATED, "the token needs a `sub` of 1 to %d bytes",
                       PD_MAX_LINK_ID);
    /* It would come back as a user, with a new chain that might approve the old one's requests. */
    if (pd_is_own_spiffe_id(subject))
        return pd_fail(err, PD_UNAUTHENTICATED, "a sandbox's identity token does not open the API");
    return 0;
}

static int admit_by(const sign_in_rule *rule, const json_t *claims, pd_chain_link user,
                    struct admission *admission, pd_arena *arena, pd_error *err)
{
    const char *owner = owner_of(rule, claims, arena, err);
    if (!owner)
        return -1;
    admission->tenant_id = rule->tenant_id;
    admission->role = rule->role;
    admission->chain = pd_chain_begin(owner, user, arena);
    admission->max_lifetime_ms = pd_duration_ms(rule->max_lifetime);
    return 0;
}

int provider_admit(const Paddock__V1__Provider *provider, const json_t *claims, const char *tenant,
                   struct admission *admission, pd_arena *arena, pd_error *err)
{
    const char *subject = pd_json_member_text(claims, "sub");
    if (check_subject(subject, err) < 0)
        return -1;
    if (tenant && !pd_text_is_name(tenant, MAX_TENANT_NAME))
        return pd_fail(err, PD_UNAUTHENTICATED, "only a tenant's name may stand before the token");
    pd_chain_link user = {PD_LINK_KIND(USER), pd_arena_strdup(arena, subject),
                          json_string_value(find_claim(claims, "email")), provider->name};
    for (size_t i = 0; i < provider->n_rules; i++) {
        const sign_in_rule *rule = provider->rules[i];
        if (has_all_claims(rule, claims) &&
            (admission->tenant_name = tenant_of(rule, claims, tenant, arena)))
            return admit_by(rule, claims, user, admission, arena, err);
    }
    return pd_fail(err, PD_UNAUTHENTICATED,
                   "the token is valid, but no rule of the provider %s admits '%s'%s%s; ask the "
                   "operator",
                   provider->name, subject, tenant ? " to the tenant " : "", tenant ? tenant : "");
}
