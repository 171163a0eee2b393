/* Inspections between a guest and a server, with the real dialer, keyring and logbook, in a network
 * namespace that has only loopback. Only the gateway is played. */
#pragma once

#include "common/http/client.h"
#include "common/http/server.h"
#include "services/egress-gateway/base/dialer.h"
#include "services/egress-gateway/base/uplink.h"
#include "services/egress-gateway/inspect/inspection.h"
#include "tests/unit/unit.h"

#define TOKEN "made-up-token-0123456789"
#define PLACEHOLDER "paddock.token.placeholder"
/* The server has a certificate for a.test, and c.test leads to it too. */
#define ALLOW_BOTH "{'hosts': ['a.test', 'c.test'], 'name': 'both'}"

enum { MAX_GUESTS = 24, MAX_CALLS = 16 };

typedef Paddock__V1__EgressLogEntry log_entry;

typedef struct guest_connection {
    inspection *inspected; /* NULL once it has ended */
    pd_socket *raw;        /* unless the stage's client has it */
} guest_connection;

typedef struct stage {
    /* Change these before the first connection. */
    bool secure;
    bool guest_http2;
    bool server_http1_only;
    bool server_deaf;     /* it never accepts a connection */
    const char *host;     /* that the guest connects to */
    uint32_t destination; /* instead of that host's stand-in */

    /* The broker's answers. */
    bool revoked;
    bool broker_down;

    /* Plays the governor for a hold's step, which lasts as long as the stage. */
    pd_code (*governor)(struct stage *s,
                        const Paddock__Internal__V1__ProxyToGateway__HoldStep *step,
                        Paddock__Internal__V1__GatewayToProxy__HoldAnswer *answer);

    /* Every request that reaches the server waits here; set a place to NULL when giving it up. */
    pd_http_exchange *held[MAX_CALLS];
    size_t held_count;
    size_t accepted_count;

    pd_loop *loop;
    pd_arena arena;
    sandbox box;
    guest_connection guests[MAX_GUESTS];
    size_t guest_count;
    struct backstage *rest;
} stage;

/* The program's first step. False, having said why, if it must skip its tests. */
bool stage_isolate(void);

int stage_setup(void **state);
int stage_teardown(void **state);
#define stage_test(test) cmocka_unit_test_setup_teardown(test, stage_setup, stage_teardown)

/* `rules` are the items of a JSON list, with ' for ". `opened` is the grant's range. */
void set_policy(stage *s, const char *rules, const char *opened);
#define LOOPBACK "127.0.0.0/8"

void turn(stage *s);
#define until(s, condition)                                                                        \
    while (!(condition))                                                                           \
    turn(s)

/* Starts a request as the guest, filling in what it lacks for a GET of "/". */
pd_http_call *call(stage *s, pd_http_request request);
void cancel_calls(stage *s);
/* A new connection from the guest, on which these bytes are sent. */
pd_socket *send_raw(stage *s, const char *bytes);

/* The next request to reach the server. */
pd_http_exchange *arrival(stage *s);
/* Gives the exchange up by calling `end`. */
void release(stage *s, pd_http_exchange *exchange, void (*end)(pd_http_exchange *));
void answer(stage *s, pd_http_exchange *exchange, const char *body);

void send_text(pd_stream *stream, const char *text);
/* Waits for exactly this to arrive. */
void expect_text(stage *s, pd_stream *stream, const char *text);
/* All until the stream ends or closes. */
const char *read_all(stage *s, pd_stream *stream);
/* Waits for the response, which must have this status and this in its body. */
void expect_response(stage *s, pd_http_call *made, int status, const char *part);
/* Waits until the raw input holds `part`. */
void expect_raw(stage *s, pd_socket *socket, const char *part);

/* The next entry of the log. */
const log_entry *logged(stage *s);
#define ALLOWED PADDOCK__V1__VERDICT__VERDICT_ALLOWED
#define DENIED PADDOCK__V1__VERDICT__VERDICT_DENIED
#define FAILED PADDOCK__V1__VERDICT__VERDICT_FAILED
