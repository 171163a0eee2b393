/* An HTTP server on loopback that answers as it is told, one request at a time. */
#pragma once

#include "common/pki/pki.h"
#include "tests/unit/images/layers.h"

typedef struct route {
    const char *target; /* the start of the path and query; later routes win */
    bytes body;
    int status;          /* 0 is 200, or 206 for a Range */
    const char *headers; /* each with its CRLF */
    const char *only_if; /* it does not count unless the request's head has this */
    int times;           /* it counts this often; 0 is for ever */
    size_t cut_after;    /* the connection breaks after so many bytes of the body */
    bool ignores_range;
} route;

typedef struct mock mock;

/* With `tls`, which may be NULL, it speaks that. It grants any CONNECT, and is the far end too. */
mock *mock_start(const char *address, const pd_credential *tls);
void mock_stop(mock *self);

/* What the route points at must last. */
void mock_add(mock *self, route added);

int mock_port(const mock *self);
/* "127.0.0.1:12345" */
const char *mock_authority(const mock *self);
/* How often `text` is in the heads that it has read. */
int mock_saw(mock *self, const char *text);
