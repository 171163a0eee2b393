/* A call's course: its verdict, its approval, its budget, the server, and its record. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/metrics.h"
#include "common/base/reason.h"
#include "paddock/internal/v1/spending.methods.h"
#include "services/tool-gateway/endpoint/hold.h"
#include "services/tool-gateway/registry/refresh.h"
#include "services/tool-gateway/registry/settings.h"
#include "services/tool-gateway/trail.h"

/* Those that wait for an approval do not count. */
#define MAX_TENANT_CALLS 128

static pd_metric calls = {"paddock_tool_calls_total",
                          PD_COUNTER,
                          "Sandboxes' calls of tools, by their outcome in the audit log.",
                          {"outcome"}};
static pd_metric call_time = {"paddock_tool_call_seconds", PD_HISTOGRAM,
                              "How long tool servers took to answer a call."};

/* It is in its job's arena. */
struct tool_call {
    const char *name; /* as the sandbox gave it */
    json_t *arguments;
    Paddock__V1__Tool *tool;
    struct server server;
    struct deed deed;
};

static pd_arena *arena_of(const job *self)
{
    return &self->request->arena;
}

static void conclude(job *self, const char *outcome, const char *why)
{
    pd_metric_add(&calls, PD_LABELS(outcome), 1);
    self->call->deed.grant = self->grant;
    deed_end(&self->call->deed, outcome, why);
}

/* For a call of which nothing has left. */
static void turn_down(job *self, const pd_error *cause)
{
    bool is_denied = cause->code == PD_PERMISSION_DENIED;
    if (self->hold)
        hold_close(self->hold, PD_APPROVAL(NOT_SENT), cause->message);
    conclude(self, is_denied ? "denied" : "not_sent", cause->message);
    job_fail(self, "Paddock %s this call: %s", is_denied ? "denied" : "did not make",
             cause->message);
}

/* Returns 0 and leaves `tool` NULL if there is none. */
static int look_up(job *self, Paddock__V1__Tool **tool, struct server *server, pd_error *err)
{
    struct tool_list found;
    if (tools_find(&self->reader.tables, &(char *){(char *)self->call->name}, 1, &found, err) < 0)
        return -1;
    *tool = found.count && found.items[0]->state != TOOL_STATE(GONE) ? found.items[0] : NULL;
    return *tool ? servers_find(&self->reader.tables, (*tool)->server, server, err) : 0;
}

static int fail_held(const Paddock__V1__Tool *tool, pd_error *err)
{
    return pd_fail(err, PD_PERMISSION_DENIED,
                   "%s/%s %s, and is held until an admin runs `paddock tool accept %s`",
                   tool->server, tool->name,
                   tool->state == TOOL_STATE(NEW) ? "is new" : "has changed", tool->server);
}

/* What was judged, and perhaps approved, must be what is called. */
static int check_unchanged(job *self, pd_error *err)
{
    const struct tool_call *call = self->call;
    Paddock__V1__Tool *now;
    struct server server;
    if (look_up(self, &now, &server, err) < 0)
        return -1;
    if (now && now->state != TOOL_STATE(ACCEPTED))
        return fail_held(now, err);
    if (!now || strcmp(now->digest, call->tool->digest) != 0 ||
        strcmp(server.version, call->server.version) != 0)
        return pd_fail(err, PD_ABORTED, "the tool or its server has changed meanwhile, or is gone");
    return 0;
}

/* The proxy has counted the request and its bytes. */
static int pay_for_secrets(job *self, pd_error *err)
{
    struct gateway *gateway = self->from.gateway;
    Paddock__Internal__V1__Amounts price = PADDOCK__INTERNAL__V1__AMOUNTS__INIT;
    Paddock__Internal__V1__SpendBudgetRequest request =
        PADDOCK__INTERNAL__V1__SPEND_BUDGET_REQUEST__INIT;
    for (const char **name = settings_secret_names(self->call->server.settings, arena_of(self));
         *name; name++)
        price.secret_uses++;
    request.grant = (char *)self->grant;
    request.price = &price;
    void *response;
    if (!price.secret_uses || !pd_policy_source(self->policy)->budget ||
        gateway_ask(gateway, gateway->governor, &pd_method_spend_budget, 0, &request,
                    arena_of(self), &response, err) == 0)
        return 0;
    if (pd_error_is(err, PD_REASON_BUDGET_SPENT))
        err->code = PD_PERMISSION_DENIED;
    return -1;
}

static int get_ready(job *self, struct errand *errand, pd_error *err)
{
    struct tool_call *call = self->call;
    if (pay_for_secrets(self, err) < 0)
        return -1;
    call->deed.grant = self->grant;
    deed_name_secrets(&call->deed, call->server.settings);
    if (deed_announce(&call->deed, err) < 0)
        return -1;
    if (errand_begin(errand, err) < 0 || refresh_if_due(errand, err) < 0)
        return pd_wrap(err, "tool server %s", call->tool->server);
    return check_unchanged(self, err);
}

static void report_answer(job *self, const struct errand *errand, const pd_error *failure)
{
    bool is_ok = self->result && !json_is_true(json_object_get(self->result, "isError"));
    const char *why = self->result ? NULL : failure->message;
    if (self->hold)
        hold_close(self->hold, errand->call_ended ? PD_APPROVAL(SENT) : PD_APPROVAL(UNKNOWN), why);
    conclude(self, is_ok ? "ok" : errand->call_ended ? "failed" : "unknown", why);
    if (!self->result)
        job_fail(self, "The call to tool server %s failed%s: %s", self->call->tool->server,
                 errand->call_ended ? "" : ", and may or may not have had its effect", why);
}

static void send_call(job *self)
{
    struct tool_call *call = self->call;
    struct gateway *gateway = self->from.gateway;
    scoped_mark tally_mark mark = {0};
    scoped_errand struct errand errand = {gateway,
                                          self->reader.tables,
                                          call->server,
                                          self->from.sandbox_id,
                                          self->owner,
                                          &self->cancelled,
                                          self->request->wants_progress ? job_progress : NULL,
                                          self};
    pd_error err;
    if (tally_add(gateway->work, errand.tables.tenant_id, MAX_TENANT_CALLS, "a tenant",
                  "calls of tools", &mark, &err) == 0 &&
        get_ready(self, &errand, &err) == 0) {
        int64_t start_us = pd_monotonic_us();
        self->result = errand_call(&errand, call->tool, call->arguments, &err);
        pd_metric_observe(&call_time, NULL, (double)(pd_monotonic_us() - start_us) / 1e6);
    }
    deed_detail(&call->deed, "output", errand.last_words);
    if (errand.call_sent)
        report_answer(self, &errand, &err);
    else
        turn_down(self, &err);
}

static int judge(job *self, pd_tool_verdict *verdict, pd_error *err)
{
    *verdict = pd_policy_judge_tool(self->policy, policy_name_of(self->call->tool, arena_of(self)),
                                    self->call->arguments, arena_of(self));
    return verdict->action == PD_TOOL_DENY
               ? pd_fail(err, PD_PERMISSION_DENIED, "%s", verdict->detail)
               : 0;
}

/* The policy may have changed while the call waited. */
static void send_if_approved(job *self)
{
    pd_error err;
    const char *refusal = hold_refusal(self->hold);
    bool was_left = self->cancelled || self->from.gateway->draining;
    if (refusal)
        pd_error_set(&err, was_left ? PD_CANCELLED : PD_PERMISSION_DENIED, "", "%s", refusal);
    /* It is asked even after a refusal, for a grant that is still good for the record. */
    int known = job_identify(self, refusal ? &(pd_error){0} : &err);
    if (refusal || known < 0 || judge(self, &(pd_tool_verdict){0}, &err) < 0)
        turn_down(self, &err);
    else
        send_call(self);
}

static void describe_call(job *self)
{
    struct tool_call *call = self->call;
    pd_autobuffer pd_buffer arguments = {0};
    pd_json_print(call->arguments, 0, &arguments);
    call->deed = (struct deed){self->from.gateway, arena_of(self)};
    deed_describe(&call->deed, "called", call->tool ? call->tool->server : NULL);
    deed_detail(&call->deed, "tool", call->tool ? call->tool->name : call->name);
    deed_detail(&call->deed, "arguments", pd_buffer_text(&arguments));
    if (arguments.length > PD_MAX_AUDIT_DETAIL)
        deed_detail(&call->deed, "arguments_sha256",
                    digest_of(pd_buffer_text(&arguments), arena_of(self)));
}

/* A tool that the policy hides gets the same answer as one that does not exist. */
static void refuse_unknown(job *self, const char *why)
{
    conclude(self, "denied", why);
    job_refuse(self, PD_MCP_INVALID_PARAMS,
               pd_arena_format(arena_of(self),
                               "this sandbox has no tool '%.128s'; " SEARCH_TOOL
                               " finds those that its policy allows",
                               self->call->name));
}

static void admit(job *self)
{
    struct tool_call *call = self->call;
    pd_tool_verdict verdict;
    pd_error err;
    int result = judge(self, &verdict, &err);
    deed_detail(&call->deed, "rule", verdict.rule);
    if (!pd_policy_offers_tool(self->policy, policy_name_of(call->tool, arena_of(self)))) {
        refuse_unknown(self, verdict.detail);
        return;
    }
    if (result == 0 && call->tool->state != TOOL_STATE(ACCEPTED))
        result = fail_held(call->tool, &err);
    if (result == 0 && verdict.action == PD_TOOL_ASK)
        result = hold_open(self, call->tool, call->arguments, &verdict, send_if_approved, &err);
    if (result < 0)
        turn_down(self, &err);
    else if (self->hold)
        deed_detail(&call->deed, "approval", hold_id(self->hold));
    else
        send_call(self);
}

/* False for a call through CALL_TOOL that names no tool. */
static bool read_call(const pd_mcp_request *request, struct tool_call *call)
{
    *call = (struct tool_call){request->tool, request->arguments};
    if (strcmp(request->tool, CALL_TOOL) != 0)
        return true;
    json_t *inner = json_object_get(request->arguments, "arguments");
    if (!inner || json_is_null(inner))
        json_object_set_new(request->arguments, "arguments", inner = json_object());
    *call = (struct tool_call){pd_mcp_string(request->arguments, "name"), inner};
    return call->name && json_is_object(inner);
}

void call_tool(job *self)
{
    struct tool_call *call = self->call = pd_arena_new(arena_of(self), struct tool_call);
    pd_error err;
    if (!read_call(self->request, call)) {
        job_fail(self, "Give `name` as a string, and `arguments` as an object.");
        return;
    }
    if (job_identify(self, &err) < 0 || look_up(self, &call->tool, &call->server, &err) < 0) {
        job_fail(self, "Paddock did not make this call: %s", err.message);
        return;
    }
    describe_call(self);
    if (call->tool)
        admit(self);
    else
        refuse_unknown(self, "there is no such tool");
}
