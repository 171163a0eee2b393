#include "services/credential-broker/issuer/issuer.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/secret_name.h"
#include "common/token/base64url.h"
#include "services/credential-broker/issuer/claims.h"

enum { MAX_REMEMBERED = 65536, MAX_URL = 200, MAX_SIGNATURE = 512 };

PD_DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

static pd_metric signed_tokens = {"paddock_identity_tokens_signed_total", PD_COUNTER,
                                  "Identity tokens that were signed for sandboxes."};

struct issuer {
    const char *url;
    pd_monitor monitor;
    pd_map signatures; /* by the digest of what they sign, which names the key */
};

/* The tokens of one lease. */
struct batch {
    const struct broker *broker;
    const pd_egress_grant *grant;
    pd_arena *arena;
    struct issuer_key key;
    EVP_PKEY *opened; /* once one has had to be signed */
};

issuer *issuer_new(const char *url, pd_error *err)
{
    if (url &&
        (!(pd_text_after(url, "https://") || pd_text_after(url, "http://")) ||
         strpbrk(url, "?#@ ") || strlen(url) > MAX_URL || !pd_utf8_valid(url, strlen(url)))) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "issuer.url: give the API's public URL, as in https://paddock.example.com");
        return NULL;
    }
    issuer *self = pd_new(issuer);
    self->url = url;
    pd_monitor_init(&self->monitor);
    return self;
}

void issuer_free(issuer *self)
{
    if (!self)
        return;
    pd_map_done(&self->signatures, free);
    pd_monitor_done(&self->monitor);
    free(self);
}

const char *issuer_base_url(const issuer *self, pd_error *err)
{
    if (self && self->url)
        return self->url;
    pd_error_set(err, PD_FAILED_PRECONDITION, "",
                 "this installation issues no identity tokens until the operator gives the "
                 "credential-broker the setting issuer.url");
    return NULL;
}

int issuer_prepare(const struct broker *broker, const char *tenant_id, struct issuer_key *key,
                   pd_arena *arena, pd_error *err)
{
    if (!issuer_base_url(broker->issuer, err))
        return -1;
    return issuer_keys_current(broker, tenant_id, true, key, arena, err);
}

static bool recall(issuer *self, const char *name, pd_buffer *signature)
{
    PD_LOCK(&self->monitor);
    const char *kept = pd_map_get(&self->signatures, name);
    if (kept)
        pd_buffer_append_text(signature, kept);
    return kept != NULL;
}

static void remember(issuer *self, const char *name, const char *signature)
{
    PD_LOCK(&self->monitor);
    if (self->signatures.count >= MAX_REMEMBERED)
        pd_map_done(&self->signatures, free);
    free(pd_map_put(&self->signatures, name, pd_strdup(signature)));
}

static int sign(struct batch *batch, const pd_buffer *text, pd_buffer *signature, pd_error *err)
{
    if (!batch->opened && !(batch->opened = issuer_key_open(
                                batch->broker, batch->grant->sandbox.tenant_id, &batch->key, err)))
        return -1;
    pd_auto(EVP_MD_CTX) EVP_MD_CTX *context = EVP_MD_CTX_new();
    uint8_t bytes[MAX_SIGNATURE];
    size_t length = sizeof bytes;
    if (!context || EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, batch->opened) != 1 ||
        EVP_DigestSign(context, bytes, &length, text->data, text->length) != 1) {
        ERR_clear_error();
        return pd_fail(err, PD_INTERNAL, "cannot sign an identity token");
    }
    pd_base64url_encode(signature, bytes, length);
    pd_metric_add(&signed_tokens, NULL, 1);
    return 0;
}

static Paddock__V1__SecretValue *token_of(struct batch *batch, const char *audience, int64_t period,
                                          pd_error *err)
{
    issuer *self = batch->broker->issuer;
    pd_autobuffer pd_buffer text = {0}, signature = {0};
    claims_write(&text, self->url, batch->key.id, batch->grant, audience, period);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char name[2 * sizeof digest + 1];
    pd_hex_encode(name, SHA256(text.data, text.length, digest), sizeof digest);
    if (!recall(self, name, &signature)) {
        if (sign(batch, &text, &signature, err) < 0)
            return NULL;
        remember(self, name, pd_buffer_text(&signature));
    }
    Paddock__V1__SecretValue *value =
        pd_message_new(batch->arena, &paddock__v1__secret_value__descriptor);
    value->kind_case = PADDOCK__V1__SECRET_VALUE__KIND_TOKEN;
    value->token =
        pd_arena_format(batch->arena, "%s.%s", pd_buffer_text(&text), pd_buffer_text(&signature));
    return value;
}

/* A proxy cuts off the requests of a secret whose id changes, and takes a new value when its
 * version or its time does. */
static Paddock__V1__Secret *describe(const struct batch *batch, const char *name, int64_t period)
{
    Paddock__V1__Secret *secret = pd_message_new(batch->arena, &paddock__v1__secret__descriptor);
    secret->id = secret->name = pd_arena_format(batch->arena, PD_TOKEN_LEASE_PREFIX "%s", name);
    secret->kind = PADDOCK__V1__SECRET_KIND__SECRET_KIND_TOKEN;
    secret->version = (uint32_t)period;
    secret->update_time = pd_timestamp_new(batch->arena, batch->key.create_time);
    secret->binding = pd_message_new(batch->arena, &paddock__v1__secret_binding__descriptor);
    secret->binding->any_header_rule = true;
    return secret;
}

static void batch_done(struct batch *batch)
{
    EVP_PKEY_free(batch->opened);
}

int issuer_lease(const struct broker *broker, const pd_egress_grant *grant, int64_t now,
                 Paddock__Internal__V1__LeaseSecretsResponse *response, pd_arena *arena,
                 pd_error *err)
{
    if (!*grant->tokens)
        return 0;
    pd_cleanup(batch_done) struct batch batch = {broker, grant, arena};
    if (issuer_prepare(broker, grant->sandbox.tenant_id, &batch.key, arena, err) < 0)
        return -1;
    int64_t period = now / TOKEN_PERIOD_SECONDS;
    char *rest = pd_arena_strdup(arena, grant->tokens);
    for (char *name, *audience; response->n_secrets < PD_MAX_POLICY_SECRETS &&
                                (name = strtok_r(NULL, " ", &rest)) &&
                                (audience = strtok_r(NULL, "\n", &rest));) {
        Paddock__Internal__V1__LeasedSecret *leased = response->secrets[response->n_secrets++] =
            pd_message_new(arena, &paddock__internal__v1__leased_secret__descriptor);
        leased->secret = describe(&batch, name, period);
        if (!(leased->value = token_of(&batch, audience, period, err)) ||
            !(leased->previous_value = token_of(&batch, audience, period - 1, err)))
            return -1;
    }
    return 0;
}
