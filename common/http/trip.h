/* Private to common/http: a client's call, as its connection sees it. */
#pragma once

#include "common/http/client.h"
#include "common/http/head.h"

typedef struct pd_http_line pd_http_line;

typedef struct pd_http_trip {
    pd_http_call call;
    pd_arena arena;
    pd_http_client *client;
    const pd_http_request *request;
    pd_list link;       /* among its line's trips, or those that wait for one */
    pd_http_line *line; /* or NULL */
    pd_stream *wire;    /* the other end of call.body; NULL once the call is over */
    unsigned tries;
    bool needs_http1;
    bool on_used_line;

    pd_buffer piece;   /* of the request's body, which the line is sending */
    uint64_t taken;    /* of that body, from `wire` */
    pd_buffer replay;  /* what has been sent of it */
    bool unrepeatable; /* too much has been sent, or an answer has begun */
    pd_http_fields request_trailers;

    pd_http_head head;
    pd_http_head trailers;
    pd_buffer received; /* of the response's body, and not yet passed on */

    /* For HTTP/2. */
    int32_t stream_id;
    size_t unacknowledged;
    size_t borrowed_window;
} pd_http_trip;

pd_http_trip *pd_http_trip_new(pd_loop *loop, const pd_http_request *request);
void pd_http_trip_free(pd_http_trip *trip);

/* Fails if the request could not be written so that it is read in one way only. */
int pd_http_trip_check(const pd_http_trip *trip, pd_error *err);
bool pd_http_trip_usually_has_body(const pd_http_trip *trip);
/* What to announce as Content-Length, or -1. */
int64_t pd_http_trip_length(const pd_http_trip *trip);

typedef enum pd_http_upload {
    PD_HTTP_UPLOAD_WAIT,
    PD_HTTP_UPLOAD_DATA,
    PD_HTTP_UPLOAD_END,
    PD_HTTP_UPLOAD_BROKEN,
} pd_http_upload;

/* What comes next of the request's body. On DATA, `piece` is not empty: send some of it, and say
 * how much with pd_http_trip_sent. On BROKEN it fills `err`. */
pd_http_upload pd_http_trip_upload(pd_http_trip *trip, pd_error *err);
void pd_http_trip_sent(pd_http_trip *trip, size_t size);

/* Says that some of an answer has come, so that the request will never be sent again. */
void pd_http_trip_answered(pd_http_trip *trip);
/* Hands the head that has been read to the caller. After an interim one, the next can be read. */
int pd_http_trip_take_head(pd_http_trip *trip, int status, pd_error *err);
int pd_http_trip_take_trailers(pd_http_trip *trip, pd_error *err);
int pd_http_trip_fail_malformed(const char *fault, pd_error *err);
/* Passes on `received`. */
void pd_http_trip_deliver(pd_http_trip *trip);

/* Readies it to be sent again, if that is safe. `unseen` means that the server has not acted. */
bool pd_http_trip_rewind(pd_http_trip *trip, bool unseen);
/* Ends the call; `status` is NULL if the response is whole. */
void pd_http_trip_end(pd_http_trip *trip, const pd_error *status);
