/* A call's way into the audit log. It is noted in the spool before it is relayed, and again once
 * its outcome is known. Neither waits for another service. */
#include "common/base/clock.h"
#include "common/base/log_record.h"
#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/chain/chain.h"
#include "common/http/url.h"
#include "common/message/message.h"
#include "paddock/v1/ports.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/tenants.methods.h"
#include "services/api-gateway/dispatch/account.h"
#include "services/api-gateway/dispatch/call.h"
#include "services/api-gateway/dispatch/note.h"

enum { MAX_ID = 63 };

/* NULL until the call has proven whose it is. */
static const char *tenant_of(const struct call *call)
{
    return call->key ? call->key->tenant_id : call->account;
}

static const char *key_of(const struct call *call)
{
    if (call->visitor.name)
        return call->visitor.name;
    return call->key ? call->key->key_id : call->token ? HOLDER_OF_ACCESS_TOKEN : "";
}

static bool is_due(const struct call *call)
{
    return call->method->audited && !call->audited;
}

pd_audit_event *auditing_event(struct call *call)
{
    if (!call->event)
        call->event = pd_audit_event_new(account_kind(call->method), call->method->name,
                                         pd_wall_us(), &call->arena);
    if (call->sandbox_id && pd_text_is_name(call->sandbox_id, MAX_ID))
        call->event->sandbox_id = (char *)call->sandbox_id;
    return call->event;
}

void auditing_read_request(struct call *call, const ProtobufCMessage *request)
{
    if (is_due(call))
        account_request(auditing_event(call), request, &call->arena);
    call->tallied = account_target(request, call->visitor.name != NULL, &call->arena);
}

void auditing_meet_sandbox(struct call *call, const sandbox_record *sandbox)
{
    if ((is_due(call) || call->tallied) && !call->key && !call->chain && sandbox->chain)
        call->chain = pd_message_copy(&call->arena, &sandbox->chain->base);
    if (call->tallied && !call->sender.tenant_id)
        call->sender.tenant_id = pd_arena_strdup(&call->arena, sandbox->tenant_id);
}

static Paddock__V1__Chain *chain_of(struct call *call)
{
    if (!call->key)
        return call->chain;
    /* A volume's token and an upload's pass for keys, and nobody stands behind them. */
    return call->key->chain
               ? call->key->chain
               : pd_chain_begin("", (pd_chain_link){PD_LINK_KIND(KEY), call->key->key_id},
                                &call->arena);
}

static void name_caller(struct call *call, pd_audit_event *event)
{
    event->chain = chain_of(call);
    event->key_id = (char *)key_of(call);
    event->peer = (char *)call->peer;
    event->request_id = call->served.request_id.text;
}

static void add_note(struct call *call, const char *tenant_id, pd_audit_event *event,
                     const char *deed_id, bool provisional)
{
    name_caller(call, event);
    note_add(call->dispatcher->spool, tenant_of(call),
             (struct note){tenant_id, event, deed_id, provisional});
}

/* A tenant that has used up its share can still stop what is filling it. */
static int check_room(struct call *call, pd_error *err)
{
    bool stops = call->method == &pd_method_delete_sandbox || call->method == &pd_method_revoke_key;
    return note_check_room(call->dispatcher->spool, stops ? "" : tenant_of(call),
                           auditing_event(call), err);
}

static void begin_tallying(struct call *call)
{
    call->tallied->sandbox_id = (char *)call->sandbox_id;
    name_caller(call, call->tallied);
    call->sender.event = call->tallied;
    call->sender.request = call->visitor.request;
    call->sender.is_stranger = pd_text_equal(call->visitor.name, VISITOR_STRANGER);
    /* Input may be a call for each keystroke, so only its refusal has a record of its own. */
    call->audited |= call->method != &pd_method_connect_port;
}

int auditing_begin(struct call *call, pd_error *err)
{
    if (call->tallied)
        begin_tallying(call);
    if (!is_due(call) || *call->deed_id)
        return 0;
    if (check_room(call, err) < 0)
        return -1;
    pd_random_id(call->deed_id);
    call->event->outcome = "begun";
    add_note(call, tenant_of(call), call->event, call->deed_id, true);
    return 0;
}

int auditing_tally(struct call *call, const ProtobufCMessageDescriptor *type,
                   const pd_buffer *message, pd_error *err)
{
    if (!call->tallied)
        return 0;
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *decoded;
    if (pd_message_decode(type, message->data, message->length, &arena, &decoded, err) < 0)
        return -1;
    size_t size = account_data_size(decoded);
    bool is_sent = type == call->method->request;
    return tallies_add(call->dispatcher->tallies, &call->sender, is_sent ? size : 0,
                       is_sent ? 0 : size, err);
}

void auditing_read_response(struct call *call, const pd_buffer *message)
{
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *response;
    if (!is_due(call) || pd_message_decode(call->method->response, message->data, message->length,
                                           &arena, &response, NULL) < 0)
        return;
    account_response(auditing_event(call), response, &call->arena);
    if (call->method->backend == PADDOCK__V1__BACKEND__BACKEND_SCHEDULER)
        call->other_tenant_id = account_tenant(response, &call->arena);
}

/* Values are percent-encoded, so that none can pass for another field. */
static const char *encode(struct call *call, const char *value)
{
    char shortened[128];
    pd_text_copy(shortened, sizeof shortened, value ? value : "");
    pd_autobuffer pd_buffer text = {0};
    pd_url_encode(&text, shortened, "-_.:");
    return pd_arena_strdup(&call->arena, pd_buffer_text(&text));
}

/* For operators, who also need the calls that are no tenant's. */
static void log_line(struct call *call, const pd_error *status)
{
    PD_REQUEST_SCOPE(&call->served.request_id);
    pd_log_record(PD_LOG_INFO, "audit",
                  (pd_log_field[]){{"method", call->method->name},
                                   {"status", pd_code_name(status->code)},
                                   {"peer", encode(call, call->peer)},
                                   {"tenant", encode(call, tenant_of(call))},
                                   {"key", encode(call, key_of(call))},
                                   {"sandbox", encode(call, call->sandbox_id)},
                                   {"subject", encode(call, call->subject)},
                                   {0}});
}

void auditing_end(struct call *call, const pd_error *status)
{
    /* Were calls over a limit written, they could fill the log without one. */
    bool over_limit = !*call->deed_id && pd_error_is(status, PD_REASON_RATE_LIMITED);
    if (!is_due(call) || over_limit)
        return;
    call->audited = true;
    log_line(call, status);
    if (!call->account || (!*call->deed_id && check_room(call, NULL) < 0))
        return;
    pd_audit_event *event = auditing_event(call);
    event->outcome = (char *)pd_code_name(status->code);
    /* So only sandboxes that the tenant has, or had, get a log. */
    if (pd_error_is(status, PD_REASON_SANDBOX_NOT_FOUND) && !call->generation) {
        pd_audit_detail(event, "sandbox_id", event->sandbox_id, &call->arena);
        event->sandbox_id = "";
    }
    pd_audit_detail(event, "reason", status->reason, &call->arena);
    bool concerns_other =
        call->other_tenant_id && !pd_text_equal(call->other_tenant_id, tenant_of(call));
    if (concerns_other) {
        pd_audit_detail(event, "tenant_id", call->other_tenant_id, &call->arena);
        add_note(call, call->other_tenant_id, event, "", false);
    }
    add_note(call, tenant_of(call), event, call->deed_id, false);
}

void auditing_note_exit(struct call *call, const Paddock__V1__ExitStatus *status)
{
    if (!*call->deed_id)
        return;
    pd_autoarena pd_arena arena = {0};
    pd_audit_event *event =
        pd_audit_event_new(PD_AUDIT_KIND(COMMAND), "exited", pd_wall_us(), &arena);
    event->sandbox_id = call->event->sandbox_id;
    event->outcome = status->code == 0 ? "ok" : "failed";
    pd_audit_detail(event, "pid", pd_arena_format(&arena, "%u", call->reattachment.pid), &arena);
    account_request(event, &status->base, &arena);
    add_note(call, tenant_of(call), event, "", false);
}

static void go_on(void *call)
{
    relay_to_service(call);
}

bool auditing_catches_up(struct call *call)
{
    call->catching_up.done = go_on;
    call->catching_up.user = call;
    return pd_text_after(call->method->path, "/paddock.v1.AuditService/") &&
           pd_spool_await(call->dispatcher->spool, &call->catching_up);
}
