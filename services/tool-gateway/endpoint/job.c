#include "services/tool-gateway/endpoint/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "paddock/internal/v1/egress.methods.h"
#include "services/tool-gateway/endpoint/hold.h"

enum { MAX_SANDBOX_JOBS = 32, MAX_POSTED_PROGRESS = 64 };

static void cancel(void *user)
{
    job *self = user;
    self->cancelled = true;
}

static void run_step(void *user)
{
    job *self = user;
    PD_REQUEST_SCOPE(&self->request_id);
    self->step(self);
}

static void finish(job *taken)
{
    pd_autofree job *self = taken;
    hold_stop(self->hold);
    tally_remove(&self->of_sandbox);
    pd_policy_free(self->policy);
    if (self->result)
        pd_mcp_answer(self->request, self->result);
    else
        pd_mcp_refuse(self->request, self->refusal_code, "%s", self->refusal);
}

/* Posts run in order, so this comes after the step's progress. */
static void step_ran(void *user)
{
    job *self = user;
    if (self->result || self->refusal)
        finish(self);
    else
        hold_watch(self->hold);
}

void job_resume(job *self, job_step *step)
{
    self->step = step;
    pd_pool_submit(self->from.pool, run_step, step_ran, self);
}

void job_start(const struct visitor *from, pd_mcp_request *request, job_step *step)
{
    job *self = pd_new(job);
    *self = (job){*from, request, *pd_request_id_current()};
    request->cancelled = cancel;
    request->user = self;
    pd_error err;
    if (tally_add(from->gateway->work, from->sandbox_id, MAX_SANDBOX_JOBS, "a sandbox",
                  "requests for tools", &self->of_sandbox, &err) == 0) {
        job_resume(self, step);
        return;
    }
    job_refuse(self, PD_MCP_INTERNAL_ERROR, err.message);
    finish(self);
}

int job_identify(job *self, pd_error *err)
{
    struct gateway *gateway = self->from.gateway;
    pd_arena *arena = &self->request->arena;
    Paddock__Internal__V1__SyncEgressRequest__Sandbox
        question = PADDOCK__INTERNAL__V1__SYNC_EGRESS_REQUEST__SANDBOX__INIT,
        *questions = &question;
    question.sandbox_id = self->from.sandbox_id;
    question.generation = self->from.generation;
    Paddock__Internal__V1__SyncEgressRequest request =
        PADDOCK__INTERNAL__V1__SYNC_EGRESS_REQUEST__INIT;
    request.host_id = self->from.host_id;
    request.sandboxes = &questions;
    request.n_sandboxes = 1;
    Paddock__Internal__V1__SyncEgressResponse *response;
    if (gateway_ask(gateway, gateway->scheduler, &pd_method_sync_egress, 0, &request, arena,
                    &response, err) < 0)
        return -1;
    if (response->n_sandboxes != 1 || !response->sandboxes[0]->policy ||
        response->lease_milliseconds == 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the sandbox no longer runs on this host");
    const Paddock__Internal__V1__SyncEgressResponse__Sandbox *answer = response->sandboxes[0];
    pd_policy_free(self->policy);
    self->policy = pd_policy_compile(answer->policy, NULL, 0, err);
    self->reader = (struct reader){gateway, {gateway->db, answer->tenant_id, arena}, self->policy};
    self->grant = answer->grant;
    self->owner = answer->owner;
    return self->policy ? 0 : -1;
}

void job_refuse(job *self, int code, const char *why)
{
    self->refusal_code = code;
    self->refusal = pd_arena_strdup(&self->request->arena, why);
}

void job_fail(job *self, const char *format, ...)
{
    pd_autofree char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    pd_assert(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    self->result = pd_mcp_text_result(text, true);
}

struct progress {
    job *of;
    double done, total;
    char *message;
};

static void pass_progress(void *user)
{
    pd_autofree struct progress *news = user;
    news->of->progress_posted--;
    pd_mcp_progress(news->of->request, news->done, news->total, news->message);
    free(news->message);
}

void job_progress(void *user, json_t *params)
{
    job *self = user;
    if (self->progress_posted >= MAX_POSTED_PROGRESS)
        return;
    self->progress_posted++;
    const char *message = pd_mcp_string(params, "message");
    struct progress *news = pd_new(struct progress);
    *news = (struct progress){self, json_number_value(json_object_get(params, "progress")),
                              json_number_value(json_object_get(params, "total")),
                              message ? pd_format("%.1024s", message) : NULL};
    pd_loop_post(self->from.gateway->service->loop, pass_progress, news);
}
