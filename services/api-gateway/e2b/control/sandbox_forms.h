/* The control plane's bodies and queries as native requests, and sandboxes as its JSON. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* The SDKs switch features on by envd's version. This one has all that the adapter serves. */
#define E2B_ENVD_VERSION "0.6.4"

/* These fill `request`, which is initialised, from `arena`. They may change `body`. */
int e2b_read_create(json_t *body, uint32_t default_seconds, pd_arena *arena,
                    Paddock__V1__CreateSandboxRequest *request, pd_error *err);
int e2b_read_resume(json_t *body, uint32_t default_seconds, pd_arena *arena,
                    Paddock__V1__ResumeSandboxRequest *request, pd_error *err);
int e2b_read_pause(json_t *body, pd_arena *arena, Paddock__V1__PauseSandboxRequest *request,
                   pd_error *err);
int e2b_read_fork(const json_t *body, uint32_t default_seconds, pd_arena *arena,
                  Paddock__V1__ForkSandboxRequest *request, pd_error *err);
int e2b_read_refresh(const json_t *body, pd_arena *arena,
                     Paddock__V1__ConnectSandboxRequest *request, pd_error *err);
int e2b_read_timeout(const json_t *body, pd_arena *arena,
                     Paddock__V1__SetSandboxTimeoutRequest *request, pd_error *err);

/* `default_states` is written as the filter `state` is. */
int e2b_read_list(const pd_url_query *query, const char *default_states, pd_arena *arena,
                  Paddock__V1__ListSandboxesRequest *request, pd_error *err);

/* One that runs or is paused. One form has the fields of every route, but for `domain`, and
 * those that e2b_describe_network and e2b_describe_ports add. `access_token` may be NULL. */
json_t *e2b_describe_sandbox(const Paddock__V1__Sandbox *sandbox, const char *access_token);
