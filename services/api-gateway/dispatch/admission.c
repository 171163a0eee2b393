/* A call is admitted in steps, each of which may have to wait: its key is looked up, its first
 * message arrives, and the sandbox that this names is looked up (routing.c). An access token can
 * only be checked at the last step. A step that fails returns -1, and whoever began it ends the
 * call. */
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/rights.h"
#include "common/message/message.h"
#include "common/token/api_key.h"
#include "paddock/internal/v1/builder.pb-c.h"
#include "paddock/internal/v1/volume.pb-c.h"
#include "paddock/v1/network.methods.h"
#include "services/api-gateway/dispatch/call.h"

/* The first of the named fields that is set, copied for the call to keep; or NULL. */
static const char *keep_field(struct call *call, const ProtobufCMessage *request,
                              const char *const *names)
{
    for (; *names; names++) {
        const char *value = pd_message_string(request, *names);
        if (!pd_text_empty(value))
            return pd_arena_strdup(&call->arena, value);
    }
    return NULL;
}

/* Only ids and names: nothing else of a request is ever logged. */
static const char *keep_subject(struct call *call, const ProtobufCMessage *request)
{
    if (call->method == &pd_method_set_rule_set) {
        const Paddock__V1__RuleSet *set =
            ((const Paddock__V1__SetRuleSetRequest *)request)->rule_set;
        request = set ? &set->base : request;
    }
    return keep_field(
        call, request,
        (const char *[]){"key_id", "tenant", "name", "secret", "template", "volume", NULL});
}

static int read_first_request(struct call *call, pd_error *err)
{
    const pd_buffer *bytes = pd_stream_peek(call->incoming);
    if (!bytes) {
        if (pd_stream_receive_bytes(call->incoming, &(pd_buffer){0}) == PD_STREAM_WAIT)
            return 0;
        return pd_fail(err, PD_INVALID_ARGUMENT, "the call has no request message");
    }
    call->awaits_request = false;
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *request;
    if (pd_message_decode(call->method->request, bytes->data, bytes->length, &arena, &request,
                          err) < 0)
        return -1;
    call->sandbox_id = keep_field(call, request, (const char *[]){"sandbox_id", NULL});
    call->subject = keep_subject(call, request);
    auditing_read_request(call, request);
    if (call->method->backend == PADDOCK__V1__BACKEND__BACKEND_SANDBOX)
        return routing_start(call, err);
    if (auditing_begin(call, err) < 0)
        return -1;
    if (!auditing_catches_up(call))
        relay_to_service(call);
    return 0;
}

static void wake(void *user)
{
    struct call *call = user;
    const pd_error *status = pd_stream_status(call->incoming);
    pd_error err;
    if (status)
        call_fail(call, status);
    else if (call->awaits_request && read_first_request(call, &err) < 0)
        call_fail(call, &err);
}

void admit_watch(struct call *call)
{
    pd_stream_watch(call->incoming, wake, call);
}

static void await_request(struct call *call)
{
    call->awaits_request = true;
    admit_watch(call);
}

static int use_key(struct call *call, const key_record *key, pd_error *err)
{
    if (policy_check_expiry(key, pd_wall_us(), err) < 0)
        return call_refuse(call, err);
    call->key = pd_message_copy(&call->arena, &key->base);
    if (rates_count_call(call, key->tenant_id, err) < 0 ||
        policy_check_role(call->method, key->role, err) < 0 ||
        pd_agent_check_method(key->chain, call->method, err) < 0)
        return -1;
    await_request(call);
    return 0;
}

static void on_key(void *user, const void *key, const pd_error *cause)
{
    struct call *call = user;
    pd_error err;
    if (key) {
        if (use_key(call, key, &err) < 0)
            call_fail(call, &err);
    } else if (cause->code == PD_UNAUTHENTICATED) {
        policy_no_such_key(&err);
        call_refuse(call, &err);
        call_fail(call, &err);
    } else {
        call_fail_lookup(call, cause);
    }
}

/* The scheduler's words say what is wrong with the token, or that its provider is out of reach. */
static void on_provider_token(void *user, const void *key, const pd_error *cause)
{
    struct call *call = user;
    if (key || (cause->code != PD_UNAUTHENTICATED && cause->code != PD_RESOURCE_EXHAUSTED &&
                !pd_error_is(cause, PD_REASON_PROVIDER_UNAVAILABLE))) {
        on_key(call, key, cause);
        return;
    }
    pd_error err = *cause;
    call_refuse(call, &err);
    call_fail(call, &err);
}

static int find_key(struct call *call, const char *secret, enum secret_kind kind, pd_error *err)
{
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    char name[2 * sizeof hash + 1];
    pd_api_key_hash(secret, hash);
    pd_hex_encode(name, hash, sizeof hash);
    Paddock__Internal__V1__ResolveKeyRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_KEY_REQUEST__INIT;
    request.knows_agents = true;
    if (kind == SECRET_PROVIDER_TOKEN)
        request.provider_token = (char *)secret;
    else
        request.key_hash = (ProtobufCBinaryData){sizeof hash, hash};

    struct cache *cache = call->dispatcher->keys;
    const key_record *key = cache_get(cache, name, pd_monotonic_ms());
    if (key)
        return use_key(call, key, err);
    admit_watch(call);
    return call_look_up(call, cache, name, &request.base,
                        kind == SECRET_PROVIDER_TOKEN ? on_provider_token : on_key, err);
}

typedef Paddock__Internal__V1__ResolveVolumeTokenResponse volume_record;

/* `service` was asked which key a token stands for, and gave `key` or failed with `cause`. */
static void use_token(struct call *call, const key_record *key, const char *service,
                      const pd_error *cause)
{
    pd_error err;
    pd_error_set(&err, PD_UNAVAILABLE, "", "the gateway cannot reach the %s; try again", service);
    if (key && use_key(call, key, &err) == 0)
        return;
    if (cause && cause->code == PD_UNAUTHENTICATED) {
        err = *cause;
        call_refuse(call, &err);
    }
    call_fail(call, &err);
}

static void on_volume_token(void *user, const void *answer, const pd_error *cause)
{
    const volume_record *volume = answer;
    use_token(user, volume ? volume->key : NULL, "snapshot store", cause);
}

/* It passes for a key, which the store accepts for one volume. */
static int find_volume_token(struct call *call, const char *secret, pd_error *err)
{
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    char name[2 * sizeof hash + 1];
    pd_api_key_hash(secret, hash);
    pd_hex_encode(name, hash, sizeof hash);
    Paddock__Internal__V1__ResolveVolumeTokenRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_VOLUME_TOKEN_REQUEST__INIT;
    request.token_hash = (ProtobufCBinaryData){sizeof hash, hash};

    struct cache *cache = call->dispatcher->volumes;
    const volume_record *volume = cache_get(cache, name, pd_monotonic_ms());
    if (volume)
        return use_key(call, volume->key, err);
    admit_watch(call);
    return call_look_up(call, cache, name, &request.base, on_volume_token, err);
}

static void on_upload_token(void *user, const void *answer, const pd_error *cause)
{
    const Paddock__Internal__V1__ResolveUploadTokenResponse *upload = answer;
    use_token(user, upload ? upload->key : NULL, "template builder", cause);
}

/* It passes for a key, which the builder accepts for one upload. */
static int find_upload_token(struct call *call, const char *secret, pd_error *err)
{
    Paddock__Internal__V1__ResolveUploadTokenRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_UPLOAD_TOKEN_REQUEST__INIT;
    request.token = (char *)secret;
    admit_watch(call);
    return call_look_up(call, call->dispatcher->uploads, secret, &request.base, on_upload_token,
                        err);
}

static int check_secret(struct call *call, const char *secret, pd_error *err)
{
    enum secret_kind kind;
    if (policy_classify(call->method, secret, &kind, err) < 0)
        return call_refuse(call, err);
    if (kind == SECRET_API_KEY || kind == SECRET_PROVIDER_TOKEN)
        return find_key(call, secret, kind, err);
    if (kind == SECRET_VOLUME_TOKEN)
        return find_volume_token(call, secret, err);
    if (kind == SECRET_UPLOAD_TOKEN)
        return find_upload_token(call, secret, err);
    call->token = pd_arena_strdup(&call->arena, secret);
    await_request(call);
    return 0;
}

void admit_secret(struct call *call, const char *secret)
{
    pd_error err;
    if (check_secret(call, secret, &err) < 0)
        call_fail(call, &err);
}

/* An address has the limits of a tenant; no tenant's id looks like one. */
void admit_anonymous(struct call *call)
{
    pd_error err;
    if (call_check_failures(call, &err) < 0 || call_count_against(call, call->peer, &err) < 0)
        call_fail(call, &err);
    else
        await_request(call);
}
