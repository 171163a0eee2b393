/* Private to common/http: one connection of a client. */
#pragma once

#include "common/http/trip.h"

typedef struct pd_http_line_protocol {
    /* Returns the line's `state`. */
    void *(*start)(pd_http_line *line);
    /* Whether it can take one more request now. */
    bool (*has_room)(const pd_http_line *line);
    void (*begin)(pd_http_line *line, pd_http_trip *trip);
    /* The caller has sent or received something. May be NULL. */
    void (*wake)(pd_http_line *line, pd_http_trip *trip);
    /* The trip is leaving the line, complete or not. */
    void (*forget)(pd_http_line *line, pd_http_trip *trip);
    /* Consumes the socket's input, and adds to its output while that has room. */
    void (*advance)(pd_http_line *line);
    void (*stop)(pd_http_line *line);
} pd_http_line_protocol;

extern const pd_http_line_protocol pd_http1_line_protocol;
extern const pd_http_line_protocol pd_http2_line_protocol;

struct pd_http_line {
    pd_list link;
    pd_http_client *client;
    const pd_http_client_options *options;
    const pd_http_line_protocol *protocol;
    void *state;
    pd_socket *socket;
    uint32_t address;
    pd_list trips;
    size_t trip_count;
    bool used;  /* a response has come whole */
    bool spent; /* it will be closed, with any trips that are still on it */
    pd_timer *idle_timer;
    pd_task step;
};

/* Each takes the trip off its line. The first ends the call; `status` is NULL for success. The
 * second does so only if the request cannot be sent again: see pd_http_trip_rewind. */
void pd_http_line_finish(pd_http_trip *trip, const pd_error *status);
void pd_http_line_lose(pd_http_trip *trip, bool unseen, const pd_error *cause);

/* Why a call ends whose line has closed. */
void pd_http_line_explain_loss(const pd_http_line *line, const pd_http_trip *trip, pd_error *err);
