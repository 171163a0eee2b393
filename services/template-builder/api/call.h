/* What the handlers share. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/call/caller.h"
#include "paddock/internal/v1/builder.rpc.h"
#include "paddock/v1/templates.rpc.h"
#include "services/template-builder/builder.h"

struct api {
    struct builder *builder;
    pd_template_service_handlers handlers;
    /* The loop's: how many streams of a kind each tenant has open. */
    pd_map uploads;
    pd_map followers;
    pd_list waiting_uploads; /* the loop's too; the oldest is first */
};

struct call {
    struct builder *builder;
    pd_caller caller;
    struct scope scope;
};

int call_begin(const pd_rpc_context *context, struct call *call, pd_error *err);

/* Runs `work`, which fills `response`, as scope_change does; unless the request's idempotency key
 * has a response already. The request must hold no secret. 1 if `work` was committed, or else 0. */
int call_change(const struct call *call, const void *request, void *response, scope_work *work,
                void *user, pd_error *err);

/* Counts one more of a tenant's streams, unless it has `limit` of them. */
int streams_add(pd_map *counts, const char *tenant_id, size_t limit, const char *what,
                pd_error *err);
void streams_remove(pd_map *counts, const char *tenant_id);

/* Each sets its own handlers. */
void builds_route(pd_template_service_handlers *handlers);
void images_route(pd_template_service_handlers *handlers);
void logs_route(pd_template_service_handlers *handlers);
void templates_route(pd_template_service_handlers *handlers);
void uploads_route(pd_template_service_handlers *handlers);
extern const pd_builder_service_handlers source_handlers;

/* One of those, whose context's user is the builder. */
int uploads_resolve_token(pd_rpc_context *context,
                          const Paddock__Internal__V1__ResolveUploadTokenRequest *request,
                          Paddock__Internal__V1__ResolveUploadTokenResponse *response,
                          pd_error *err);
