/* GET requests on a tenant's behalf. Each hop is judged, and goes to the very address that was. */
#pragma once

#include "services/template-builder/oci/image.h"
#include "services/template-builder/oci/origin.h"
#include "services/template-builder/oci/uplink.h"

typedef struct web web;

/* `open_origin` may be NULL. It is a server that the operator named, and is not judged. `link` and
 * `request` must outlast the result. */
web *web_new(uplink *link, const image_request *request, const char *open_origin, pd_error *err);
void web_free(web *self);

/* Takes the body of a success. After a broken transfer, `offset` may go back to 0. */
typedef int web_sink(void *user, uint64_t offset, const void *data, size_t size, pd_error *err);

typedef struct web_request {
    pd_web_url url;
    const char *accept;        /* may be NULL */
    const char *authorization; /* may be NULL; it goes no further than the URL's origin */
    web_sink *sink;
    void *user;
} web_request;

typedef struct web_reply {
    long status;
    const char *host;       /* that gave it */
    bool elsewhere;         /* a redirect left the first origin */
    const char *challenges; /* all of WWW-Authenticate */
    const char *location;   /* or NULL */
    const char *fault;      /* the start of the body, unless the sink had it */
} web_reply;

static inline bool web_status_is_passing(long status)
{
    return status >= 500 || status == 429;
}

/* Follows redirects, and tries again, from where it was, after a broken transfer, a 429 or a 5xx.
 * Any status is a success here. The reply is in `arena`. */
int web_get(web *self, const web_request *request, pd_arena *arena, web_reply *reply,
            pd_error *err);

/* A web_sink that fills a pd_buffer, up to IMAGE_MAX_DOCUMENT bytes. */
int web_collect(void *buffer, uint64_t offset, const void *data, size_t size, pd_error *err);
