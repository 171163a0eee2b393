/* Private to endpoint/: one request of a sandbox's. It is worked on in steps, each on a thread;
 * between them it belongs to the loop. */
#pragma once

#include "common/base/random.h"
#include "common/base/request_id.h"
#include "common/loop/pool.h"
#include "common/mcp/server.h"
#include "services/tool-gateway/catalogue/catalogue.h"

/* Whose connection it came on, as the host says. */
struct visitor {
    struct gateway *gateway;
    pd_pool *pool;
    char host_id[PD_MAX_HOST_ID + 1];
    char sandbox_id[PD_ID_SIZE];
    uint32_t generation;
    bool lists_only_own_tools;
};

typedef struct job job;
typedef void job_step(job *self);

struct job {
    struct visitor from;
    pd_mcp_request *request; /* a step may read it, and use its arena */
    pd_request_id request_id;
    _Atomic bool cancelled;
    _Atomic size_t progress_posted;
    job_step *step;
    tally_mark of_sandbox;

    /* From job_identify. */
    struct reader reader;
    pd_policy *policy;
    const char *grant;
    const char *owner;

    /* A step leaves one of these: the result, a protocol error, or a hold to wait for. */
    json_t *result;
    int refusal_code;
    const char *refusal;
    struct hold *hold;

    struct tool_call *call;
};

/* Takes the request, and runs the first step. */
void job_start(const struct visitor *from, pd_mcp_request *request, job_step *step);
/* On the loop: runs another. */
void job_resume(job *self, job_step *step);

/* The rest is for steps. This asks the scheduler for the sandbox's tenant, policy and grant as they
 * are now. */
int job_identify(job *self, pd_error *err);

void job_refuse(job *self, int code, const char *why);
/* A result that tells the model why its call failed. */
void job_fail(job *self, const char *format, ...) PD_PRINTF(2, 3);

/* Passes on the `params` of a progress notification, unless too many are on their way. */
void job_progress(void *user, json_t *params);

/* The first steps. */
job_step list_tools, search_tools, call_tool;
