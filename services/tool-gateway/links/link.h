/* Private to links/: a connection to a tool server, over either transport. Errands share it, and
 * one that breaks is replaced. */
#pragma once

#include "common/base/reason.h"
#include "services/tool-gateway/links/errand.h"

/* For a sandbox to start, with its setup, and for its server to answer. */
#define START_TIMEOUT_MS (INT64_C(10) * 60 * 1000)

#define fail_server(err, ...)                                                                      \
    pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_TOOL_SERVER_FAILED, __VA_ARGS__)

/* A transport's own state begins with this. */
struct link {
    const struct transport *transport;
    char revision[sizeof PD_MCP_CURRENT]; /* that is spoken; empty before the handshake */
    _Atomic int64_t last_id;
    _Atomic bool suspects_change;
    _Atomic bool is_broken;
};

/* A message on its way, and for a request its response. */
struct parcel {
    json_t *message;
    const pd_buffer *mirrored; /* of pd_http_header; may be NULL */
    bool sent;                 /* the server may have acted on it */
    json_t *response;
};

struct transport {
    /* Some servers that know only `initialize` die of any other first request, or never answer it.
     * Over HTTP they just refuse it. */
    bool tries_handshake_first;
    struct link *(*open)(struct errand *errand, pd_error *err);
    /* Readies an open link for an errand. If it sets `is_broken`, another is opened. */
    int (*resume)(struct link *link, struct errand *errand, pd_error *err);
    /* For a request, it waits for the response, and gives all else that comes to link_hear. */
    int (*send)(struct link *link, struct errand *errand, struct parcel *parcel, pd_error *err);
    void (*close)(struct link *link);
};

extern const struct transport remote_transport, process_transport;

/* Frees what a remote errand has gathered. Accepts NULL. */
void access_free(struct access *access);

/* Whether the message is the response to the parcel's. */
bool parcel_is_answered_by(const struct parcel *parcel, const json_t *message);

/* Acts on a notification or a request of the server's. */
void link_hear(struct link *link, struct errand *errand, json_t *message);

/* Fails if the errand should wait no longer. */
int errand_check_time(const struct errand *errand, pd_error *err);

/* Whose link, and whose sandbox, the errand uses: "" is everyone's. */
const char *sharer_of(const struct errand *errand);
