/* A sandbox with a real keyring and uplink, and a stand-in for the gateway behind them. */
#pragma once

#include "services/egress-gateway/credentials/keyring.h"
#include "services/egress-gateway/credentials/loan.h"
#include "tests/unit/credentials/clock.h"
#include "tests/unit/unit.h"

typedef struct stage {
    pd_arena arena;
    sandbox owner;
    uplink *gateway;
    pd_list questions;
    pd_list trips;
    /* What the broker would answer. */
    Paddock__Internal__V1__LeaseSecretsResponse *secrets;
    uint32_t retry_after_ms;
    bool broker_is_down;
    int64_t answer_delay_ms;
    size_t lease_count;
    size_t permit_count;
} stage;

int stage_setup(void **state);
int stage_teardown(void **state);
#define stage_test(test) cmocka_unit_test_setup_teardown(test, stage_setup, stage_teardown)

/* Both take JSON with ' for ": a NetworkPolicy, and the elements of a list of LeasedSecret. */
void stage_policy(stage *self, const char *json);
void stage_secrets(stage *self, const char *json);

void stage_wait(stage *self, int64_t milliseconds);

/* One request and its loan, which last until the test's end. */
typedef struct trip {
    pd_list link;
    outgoing request;
    pd_stream *guest; /* the other end of its first body */
    pd_stream *first_body;
    loan *borrowed;
    bool ready;
    pd_error refusal;
} trip;

/* `headers` has a line "name: value" for each. */
trip *trip_new(stage *self, const char *method, const char *url, const char *headers);
void trip_give_body(stage *self, trip *next, int64_t content_length);
/* Starts the loan, and runs the loop without moving the clock. */
trip *trip_start(stage *self, trip *next);
void trip_end(trip *over);

/* A GET that has been started. */
trip *get(stage *self, const char *url, const char *headers);
/* "" if the request, as it would be sent, has none. */
const char *sent_header(const trip *made, const char *name);

pd_http_header *parse_headers(const char *lines, pd_arena *arena);
