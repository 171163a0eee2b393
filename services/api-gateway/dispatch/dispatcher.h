/* The one way in. Every adapter starts its calls here, where they are authenticated, authorized,
 * limited, audited, checked and relayed to their service or to their sandbox's host.
 *
 * Each function that returns a stream returns the caller's end, which also reports a refusal. */
#pragma once

#include "common/base/request_id.h"
#include "common/message/method.h"
#include "common/service/service.h"
#include "common/stream/stream.h"
#include "services/api-gateway/dispatch/backends.h"
#include "services/api-gateway/dispatch/port_url.h"

struct dispatcher;

struct dispatcher_limits {
    uint64_t tenant_calls_per_second;
    uint64_t tenant_open_calls;
    uint64_t failed_authentications_per_second; /* from one address */
    uint64_t tenant_buffered_mib;
    int64_t outage_grace_ms; /* for keys and routes; 0 leaves open calls to their hosts too */
    uint64_t audit_backlog_mib;
    const char *audit_folder; /* where that backlog waits; NULL for memory alone */
};

struct dispatcher *dispatcher_new(const pd_service *service,
                                  const struct backend_addresses *addresses,
                                  const struct dispatcher_limits *limits, pd_error *err);

/* Ends every open call, and refuses new ones, with PD_UNAVAILABLE. */
void dispatcher_stop(struct dispatcher *dispatcher);
/* After that: turns the loop, for a few seconds at most, until the governor has the last records.
 */
void dispatcher_finish_audit(struct dispatcher *dispatcher);
void dispatcher_free(struct dispatcher *dispatcher);

/* That of its service. */
pd_readiness *dispatcher_readiness(const struct dispatcher *dispatcher);

struct credentials {
    const char *secret; /* an API key or a sandbox's access token; NULL if none was shown */
    const char *peer;   /* the client's IP address */
    pd_request_id request_id;
};

/* Starts a call of a public method. `credentials` is copied, and a `timeout_ms` of 0 means none.
 * Responses have passed pd_message_check, and a status's text is UTF-8.
 *
 * A call to a sandbox that is starting, being rolled back or waking waits for that.
 *
 * The dispatcher's own refusals:
 *   PD_UNAUTHENTICATED      a missing or wrong secret
 *   PD_PERMISSION_DENIED    too low a role
 *   PD_RESOURCE_EXHAUSTED   with reason RATE_LIMITED
 *   PD_NOT_FOUND            with reason SANDBOX_NOT_FOUND: unknown, deleted or another tenant's
 *   PD_FAILED_PRECONDITION  with reason SANDBOX_NOT_RUNNING */
pd_stream *dispatcher_open(struct dispatcher *dispatcher, const pd_method *method,
                           const struct credentials *credentials, int64_t timeout_ms);

/* The same for an adapter that already has a callee's end, which this takes. */
void dispatcher_serve(struct dispatcher *dispatcher, const pd_method *method,
                      const struct credentials *credentials, int64_t timeout_ms, pd_stream *stream);

/* Unary calls for clients that show no secret; use pd_unary_start. One that finds nothing, or is
 * refused, counts as a failed authentication of `peer`. */

/* FindSigner. The access token in the response then serves as the credentials. */
pd_stream *dispatcher_find_signer(struct dispatcher *dispatcher, const char *peer);

/* The broker's FindIssuer. */
pd_stream *dispatcher_find_issuer(struct dispatcher *dispatcher, const char *peer);

/* A method of the scheduler's BrowserSignInService. */
pd_stream *dispatcher_sign_in_browser(struct dispatcher *dispatcher, const pd_method *method,
                                      const char *peer);

/* ResolveSandbox, never from a cache. Of the response, only `state` is set. */
pd_stream *dispatcher_probe_sandbox(struct dispatcher *dispatcher, const char *peer);

/* Ports' URLs. Until it is set, there is no domain. `domain` is copied. */
void dispatcher_set_port_domain(struct dispatcher *dispatcher, const struct port_domain *domain);
const struct port_domain *dispatcher_port_domain(const struct dispatcher *dispatcher);

/* For each sandbox, on each gateway. */
enum { MAX_OPEN_VISITS = 512, MAX_VISITS_PER_SECOND = 1000 };

struct visit {
    struct port_address address;
    /* Each is NULL if none was shown. */
    const char *token;
    const char *access_token;
};

/* A unary ResolveSandbox, whose request is ignored. It succeeds if the port is public or either
 * token opens it, and wakes nothing. Of the response, only `access_token` and `ports` are set. */
pd_stream *dispatcher_admit_visitor(struct dispatcher *dispatcher, const struct visit *visit,
                                    const char *peer);

/* What the audit log calls those who show no key. */
#define HOLDER_OF_ACCESS_TOKEN "access-token"
#define HOLDER_OF_PORT_TOKEN "port-token"
#define VISITOR_STRANGER "anonymous"

struct admitted {
    const char *name;    /* one of those */
    const char *request; /* its method and path */
};

/* ConnectPort with that access token. The audit log only tallies it. It counts against the limits
 * above and against those of the tenant's visitors, not against the tenant's own. */
pd_stream *dispatcher_connect_visitor(struct dispatcher *dispatcher,
                                      const struct credentials *credentials,
                                      struct admitted visitor);
