#include "services/template-builder/oci/web.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/web/reach.h"

enum {
    MAX_REDIRECTS = 8,
    ATTEMPTS = 3,
    /* Those that got further than the one before do not count among the ATTEMPTS. */
    MAX_RESUMES = 20,
    FIRST_PAUSE_MS = 250,
    MIN_BYTES_PER_SECOND = 1024,
    MAX_FAULT_SIZE = 16 * PD_KIB,
};

struct web {
    uplink *link;
    const image_request *request;
    const char *open_origin;
    const char *cas;
    pd_policy *policy;
    CURL *handle; /* it keeps connections */
    pd_arena arena;
};

web *web_new(uplink *link, const image_request *request, const char *open_origin, pd_error *err)
{
    pd_policy *policy =
        pd_reach_policy(link->web, request->grant, request->closed, request->closed_count, err);
    if (!policy)
        return NULL;
    web *self = pd_new(web);
    *self = (web){link, request, open_origin, .policy = policy, .handle = curl_easy_init()};
    pd_assert(self->handle);
    self->cas = pd_web_cas(link->web, &self->arena);
    return self;
}

void web_free(web *self)
{
    if (!self)
        return;
    curl_easy_cleanup(self->handle);
    pd_policy_free(self->policy);
    pd_arena_done(&self->arena);
    free(self);
}

int web_collect(void *buffer, uint64_t offset, const void *data, size_t size, pd_error *err)
{
    if (offset + size > IMAGE_MAX_DOCUMENT)
        return image_too_large(err, "a manifest, config or token has more than %zu MiB",
                               IMAGE_MAX_DOCUMENT / PD_MIB);
    pd_buffer_truncate(buffer, offset);
    pd_buffer_append(buffer, data, size);
    return 0;
}

/* One web_get. */
typedef struct download {
    web *web;
    const web_request *request;
    uint64_t received; /* by the sink */
    bool begun;        /* this reply's body has */
    pd_buffer fault;
    pd_error refusal; /* the sink's */
} download;

static void download_done(download *self)
{
    pd_buffer_done(&self->fault);
}

static long status_of(CURL *handle)
{
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(char *data, size_t size, size_t count, void *user)
{
    download *self = user;
    size *= count;
    long status = status_of(self->web->handle);
    if (status != 200 && status != 206) {
        pd_buffer_append(&self->fault, data, size);
        return self->fault.length > MAX_FAULT_SIZE ? CURL_WRITEFUNC_ERROR : size;
    }
    if (!self->begun && status == 200)
        self->received = 0;
    self->begun = true;
    if (self->request->sink(self->request->user, self->received, data, size, &self->refusal) < 0)
        return CURL_WRITEFUNC_ERROR;
    self->received += size;
    return size;
}

static int check_wanted(void *user, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                        curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    const image_request *request = user;
    return request->still_wanted && !request->still_wanted(request->user);
}

static void set_pace(const web *self)
{
    CURL *handle = self->handle;
    long timeout_ms = self->link->settings->timeout_ms;
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(256 * PD_KIB));
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, timeout_ms);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, timeout_ms / 1000);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, (long)MIN_BYTES_PER_SECOND);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_wanted);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, self->request);
}

static int explain(const download *self, const pd_web_url *url, CURLcode result,
                   const char *details, pd_error *err)
{
    if (self->refusal.code)
        return pd_fail_with(err, &self->refusal);
    if (result == CURLE_OK || result == CURLE_WRITE_ERROR) /* the latter for a long fault */
        return 0;
    if (strstr(details, "wrong version number"))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s:%u does not speak TLS; an operator can list it in registry.plain_http",
                       url->host, url->port);
    return pd_curl_fail(url, result, details, err);
}

static int exchange(download *self, const pd_web_url *url, uint32_t address, pd_arena *arena,
                    web_reply *reply, pd_error *err)
{
    CURL *handle = self->web->handle;
    pd_auto(pd_curl_list) pd_curl_list *route =
        pd_web_aim(self->web->link->web, handle, url, address, self->web->cas);
    set_pace(self->web);
    pd_auto(pd_curl_list) pd_curl_list *headers = NULL;
    pd_curl_list_add(&headers, "Accept: ", self->request->accept);
    pd_curl_list_add(&headers,
                     "Authorization: ", reply->elsewhere ? NULL : self->request->authorization);
    if (self->received)
        pd_curl_list_add(
            &headers, "Range: ", pd_arena_format(arena, "bytes=%ju-", (uintmax_t)self->received));
    char *details = pd_arena_alloc(arena, CURL_ERROR_SIZE);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, details);
    self->begun = false;
    pd_buffer_truncate(&self->fault, 0);

    CURLcode result = curl_easy_perform(handle);
    reply->status = status_of(handle) == 206 ? 200 : status_of(handle);
    reply->host = url->host;
    reply->challenges = pd_curl_header(handle, "www-authenticate", arena);
    reply->location = pd_curl_header(handle, "location", arena);
    reply->fault = pd_arena_strdup(arena, pd_buffer_text(&self->fault));
    curl_easy_reset(handle);
    return explain(self, url, result, details, err);
}

static int resolve(const pd_policy *policy, const pd_web_url *url, pd_reach_addresses *found,
                   pd_error *err)
{
    pd_error cause;
    if (pd_reach_resolve(policy, url, found, &cause) == 0)
        return 0;
    const char *reason = cause.code == PD_PERMISSION_DENIED ? PD_REASON_REGISTRY_FORBIDDEN
                         : cause.code == PD_NOT_FOUND       ? PD_REASON_IMAGE_NOT_FOUND
                                                            : "";
    return pd_fail_reason(err, cause.code, reason, "%s", cause.message);
}

static int visit(download *self, const pd_web_url *url, pd_arena *arena, web_reply *reply,
                 pd_error *err)
{
    bool is_open = pd_text_equal(url->origin, self->web->open_origin);
    if (!url->secure && !is_open && !uplink_allows_plain(self->web->link, url))
        return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_REGISTRY_FORBIDDEN,
                              "the registry points at %s, which is plain HTTP; an operator can "
                              "list it in registry.plain_http",
                              url->origin);
    pd_reach_addresses addresses;
    if (resolve(is_open ? NULL : self->web->policy, url, &addresses, err) < 0)
        return -1;
    for (size_t i = 0; i < addresses.count; i++) {
        if (exchange(self, url, addresses.items[i], arena, reply, err) == 0)
            return 0;
        if (err->code != PD_UNAVAILABLE || reply->status != 0)
            break;
    }
    return -1;
}

static bool is_redirect(const web_reply *reply)
{
    long status = reply->status;
    return reply->location && ((status >= 301 && status <= 303) || status == 307 || status == 308);
}

static int follow(download *self, pd_arena *arena, web_reply *reply, pd_error *err)
{
    *reply = (web_reply){0};
    pd_web_url url = self->request->url;
    for (int redirects = 0; visit(self, &url, arena, reply, err) == 0; redirects++) {
        if (!is_redirect(reply))
            return 0;
        pd_web_url next;
        if (redirects == MAX_REDIRECTS || !pd_web_url_parse(reply->location, &url, arena, &next))
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "%s redirects more than %d times, or to what is no HTTP URL", url.host,
                           MAX_REDIRECTS);
        reply->elsewhere |= !pd_text_equal(next.origin, url.origin);
        url = next;
    }
    return -1;
}

int web_get(web *self, const web_request *request, pd_arena *arena, web_reply *reply, pd_error *err)
{
    pd_cleanup(download_done) download progress = {self, request};
    for (int failures = 0, resumes = 0;;) {
        uint64_t before = progress.received;
        pd_error cause = {0};
        int result = follow(&progress, arena, reply, &cause);
        bool passing =
            result < 0 ? cause.code == PD_UNAVAILABLE : web_status_is_passing(reply->status);
        if (passing && progress.received > before && resumes++ < MAX_RESUMES)
            continue;
        if (!passing || ++failures == ATTEMPTS)
            return result < 0 ? pd_fail_with(err, &cause) : 0;
        pd_sleep_ms(FIRST_PAUSE_MS << (failures - 1));
    }
}
