/* A call is admitted in steps, each of which may have to wait: its key is looked up, its first
 * message arrives, and the sandbox that this names is looked up. An access token can only be
 * checked at the last step. A step that fails returns -1, and whoever began it ends the call. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/token/api_key.h"
#include "services/api-gateway/dispatch/call.h"

enum { MAX_SANDBOX_ID = 63 };

static int count_against(struct call *call, const char *account, pd_error *err)
{
    if (limiter_open(&call->dispatcher->tenants, account, pd_monotonic_ms(), err) < 0)
        return -1;
    call->account = pd_arena_strdup(&call->arena, account);
    return 0;
}

/* The cause names internal addresses, and the caller may be anyone. */
static int lookup_failed(const pd_error *cause, pd_error *err)
{
    pd_log_debug("a lookup failed: %s", cause->message);
    return pd_fail(err, PD_UNAVAILABLE, "the gateway cannot reach the scheduler; try again");
}

/* Until a call has proven who makes it, a refusal counts against its address. */
static int refuse(struct call *call, pd_error *err)
{
    if (!call->key)
        call_count_failure(call, err);
    return -1;
}

/* An address that keeps failing is served from the caches alone. */
static int wait_for(struct call *call, struct cache *cache, const char *key,
                    const ProtobufCMessage *request, pd_unary_callback *done, pd_error *err)
{
    if (!call->key && call_check_failures(call, err) < 0)
        return -1;
    call->waiter.done = done;
    return cache_fetch(cache, key, request, pd_monotonic_ms(), &call->waiter, err);
}

static int use_sandbox(struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    if (call->key) {
        if (policy_check_tenant(sandbox, call->sandbox_id, call->key->tenant_id, err) < 0)
            return -1;
    } else {
        if (policy_check_token(sandbox, call->token, err) < 0)
            return refuse(call, err);
        if (count_against(call, sandbox->tenant_id, err) < 0)
            return -1;
    }
    if (policy_check_running(sandbox, call->sandbox_id, err) < 0)
        return -1;
    relay_to_host(call, sandbox->route);
    return 0;
}

static int no_such_sandbox(struct call *call, pd_error *err)
{
    policy_no_such_sandbox(call->sandbox_id, err);
    return refuse(call, err);
}

static void on_sandbox(void *user, const void *sandbox, const pd_error *cause)
{
    struct call *call = user;
    pd_error err;
    if (sandbox && use_sandbox(call, sandbox, &err) == 0)
        return;
    if (cause && cause->code == PD_NOT_FOUND)
        no_such_sandbox(call, &err);
    else if (cause)
        lookup_failed(cause, &err);
    call_fail(call, &err);
}

static Paddock__Internal__V1__ResolveSandboxRequest sandbox_request(const char *sandbox_id)
{
    Paddock__Internal__V1__ResolveSandboxRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox_id;
    return request;
}

void admit_prepare_route(struct dispatcher *dispatcher, const char *sandbox_id)
{
    Paddock__Internal__V1__ResolveSandboxRequest request = sandbox_request(sandbox_id);
    cache_fetch(dispatcher->sandboxes, sandbox_id, &request.base, pd_monotonic_ms(), NULL, NULL);
}

static int find_sandbox(struct call *call, pd_error *err)
{
    const char *id = call->sandbox_id;
    if (pd_text_empty(id))
        return pd_fail(err, PD_INVALID_ARGUMENT, "sandbox_id is required");
    if (!pd_text_is_name(id, MAX_SANDBOX_ID))
        return no_such_sandbox(call, err);
    struct cache *cache = call->dispatcher->sandboxes;
    Paddock__Internal__V1__ResolveSandboxRequest request = sandbox_request(id);
    const sandbox_record *sandbox = cache_get(cache, id, &request.base, pd_monotonic_ms());
    if (sandbox)
        return use_sandbox(call, sandbox, err);
    return wait_for(call, cache, id, &request.base, on_sandbox, err);
}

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
    call->subject = keep_field(call, request, (const char *[]){"key_id", "tenant", "name", NULL});
    if (call->method->backend == PADDOCK__V1__BACKEND__BACKEND_SANDBOX)
        return find_sandbox(call, err);
    relay_to_scheduler(call);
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

static void await_request(struct call *call)
{
    call->awaits_request = true;
    pd_stream_watch(call->incoming, wake, call);
}

static int use_key(struct call *call, const key_record *key, pd_error *err)
{
    call->key = pd_message_copy(&call->arena, &key->base);
    if (count_against(call, key->tenant_id, err) < 0 ||
        policy_check_role(call->method, key->role, err) < 0)
        return -1;
    await_request(call);
    return 0;
}

static void on_key(void *user, const void *key, const pd_error *cause)
{
    struct call *call = user;
    pd_error err;
    if (key && use_key(call, key, &err) == 0)
        return;
    if (cause && cause->code == PD_UNAUTHENTICATED) {
        pd_error_set(&err, PD_UNAUTHENTICATED, "", "the API key is unknown or has been revoked");
        refuse(call, &err);
    } else if (cause) {
        lookup_failed(cause, &err);
    }
    call_fail(call, &err);
}

static int find_key(struct call *call, const char *secret, pd_error *err)
{
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    char name[2 * sizeof hash + 1];
    pd_api_key_hash(secret, hash);
    pd_hex_encode(name, hash, sizeof hash);
    Paddock__Internal__V1__ResolveKeyRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_KEY_REQUEST__INIT;
    request.key_hash = (ProtobufCBinaryData){sizeof hash, hash};

    struct cache *cache = call->dispatcher->keys;
    const key_record *key = cache_get(cache, name, &request.base, pd_monotonic_ms());
    if (key)
        return use_key(call, key, err);
    pd_stream_watch(call->incoming, wake, call);
    return wait_for(call, cache, name, &request.base, on_key, err);
}

static int check_secret(struct call *call, const char *secret, pd_error *err)
{
    enum secret_kind kind;
    if (policy_classify(call->method, secret, &kind, err) < 0)
        return refuse(call, err);
    if (kind == SECRET_API_KEY)
        return find_key(call, secret, err);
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
    if (call_check_failures(call, &err) < 0 || count_against(call, call->peer, &err) < 0)
        call_fail(call, &err);
    else
        await_request(call);
}
