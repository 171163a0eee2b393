/* One blocking HTTP request on a connection of its own. It follows no redirect, and is never sent
 * twice: another address is tried only while none of it has left. */
#pragma once

#include "common/web/reach.h"

typedef struct pd_fetch_reply {
    bool sent;    /* some of the request may have left; it is set after a failure too */
    long status;  /* 0 until the response's head has come */
    CURL *handle; /* for pd_curl_header, only while one of the callbacks runs */
} pd_fetch_reply;

typedef struct pd_fetch_request {
    pd_web_url url;
    const pd_policy *reach;     /* NULL only for a server that the operator named */
    const char *method;         /* default: GET, or POST with a body */
    const char *const *headers; /* "Name: value", ended by NULL; may be NULL */
    const void *body;           /* NULL if it has none */
    size_t body_size;
    int64_t timeout_ms; /* for all of it, on each address */
    /* All may be NULL. A failure of the first two ends the fetch with that error. `head` runs once,
     * before any of the body. Without `sink`, the body is not read. */
    int (*head)(void *user, const pd_fetch_reply *reply, pd_error *err);
    int (*sink)(void *user, const void *data, size_t size, pd_error *err);
    bool (*still_wanted)(void *user); /* asked at least once a second */
    void *user;
} pd_fetch_request;

/* Any status is a success. It fails as pd_reach_resolve and pd_curl_fail do. */
int pd_fetch(pd_web *web, const pd_fetch_request *request, pd_fetch_reply *reply, pd_error *err);
