/* Private to common/http: an exchange as the connection sees it. */
#pragma once

#include "common/http/connection.h"

/* It lasts until both the handler and the connection have let go. */
typedef struct pd_http_transfer {
    pd_http_exchange exchange;
    pd_http_server *server;
    pd_stream *wire; /* the other end of exchange.body; NULL once the connection has let go */
    const pd_http_protocol *protocol;
    void *user; /* what the protocol keeps for it */

    pd_http_head head;
    pd_http_head request_trailers;
    bool may_switch;
    bool awaits_continue;
    pd_buffer received; /* of the request's body, and not yet passed on */
    size_t gathered;
    pd_timer *gather_timer;
    bool cut_off;

    int status;        /* 0 until the handler responds */
    bool has_body;     /* whether the response may have one */
    int64_t remaining; /* of its announced length, or -1 */
    bool dated;
    pd_http_fields headers;
    pd_http_fields trailers;
    pd_buffer piece; /* of the response's body, which the connection is sending */
    pd_list sending;
    size_t unsent; /* its share of the server's count */
} pd_http_transfer;

pd_http_transfer *pd_http_transfer_new(pd_http_connection *connection, void *user);
/* The connection lets go. Accepts NULL. */
void pd_http_transfer_release(pd_http_transfer *transfer);
/* Has the protocol's `wake` run soon. */
void pd_http_transfer_wake(pd_http_transfer *transfer);
/* Drops the response, and tells both the handler and the connection that the exchange is over. */
void pd_http_transfer_cut_off(pd_http_transfer *transfer, const char *why);
/* The handler lets go; `status` is NULL if the response is whole. */
void pd_http_transfer_close(pd_http_transfer *transfer, const pd_error *status);

/* Hands the request to the handler, or refuses it and returns false. */
bool pd_http_transfer_start(pd_http_transfer *transfer, pd_http_connection *connection);
/* Answers in the handler's place. */
void pd_http_transfer_refuse(pd_http_transfer *transfer, pd_http_connection *connection, int status,
                             const char *text);
/* The request has arrived in full. Gives the handler its trailers, or says what is wrong. */
const char *pd_http_transfer_take_trailers(pd_http_transfer *transfer);

typedef enum pd_http_output {
    PD_HTTP_OUTPUT_WAIT,
    PD_HTTP_OUTPUT_DATA,
    PD_HTTP_OUTPUT_END,
    PD_HTTP_OUTPUT_BROKEN,
} pd_http_output;

/* Whether the exchange ends with no response at all, or has been cut off. */
bool pd_http_transfer_abandoned(const pd_http_transfer *transfer);

/* What comes next of the response's body. On DATA, `piece` is not empty: send some of it, and say
 * how much with pd_http_transfer_sent. */
pd_http_output pd_http_transfer_output(pd_http_transfer *transfer);
void pd_http_transfer_sent(pd_http_transfer *transfer, size_t size);
