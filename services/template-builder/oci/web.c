#include "services/template-builder/oci/web.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"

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

typedef struct curl_slist text_list;
PD_DEFINE_CLEANUP(text_list, curl_slist_free_all)

web *web_new(uplink *link, const image_request *request, const char *open_origin, pd_error *err)
{
    pd_policy *policy = reach_policy(link, request, err);
    if (!policy)
        return NULL;
    web *self = pd_new(web);
    *self = (web){link, request, open_origin, .policy = policy, .handle = curl_easy_init()};
    pd_assert(self->handle);
    self->cas = uplink_cas(link, &self->arena);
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

static void add_line(text_list **list, const char *start, const char *value)
{
    if (!value)
        return;
    pd_autofree char *line = pd_format("%s%s", start, value);
    *list = curl_slist_append(*list, line);
    pd_assert(*list);
}

static void set_transport(const web *self)
{
    CURL *handle = self->handle;
    long timeout_ms = self->link->settings->timeout_ms;
    curl_easy_reset(handle);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "paddock/" PADDOCK_VERSION);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(256 * PD_KIB));
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, timeout_ms);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, timeout_ms / 1000);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, (long)MIN_BYTES_PER_SECOND);
    curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB,
                     (&(struct curl_blob){(char *)self->cas, strlen(self->cas), CURL_BLOB_NOCOPY}));
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_wanted);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, self->request);
}

/* Neither curl nor the proxy resolves the name, and the environment's proxies do not count. */
static text_list *set_route(const web *self, const web_url *url, uint32_t address, pd_arena *arena)
{
    bool proxied = pd_upstream_proxy_carries(&self->link->proxy, url->host, address);
    curl_easy_setopt(self->handle, CURLOPT_PROXY, proxied ? self->link->settings->proxy : "");
    curl_easy_setopt(self->handle, CURLOPT_PROXYPORT, (long)self->link->proxy.port);
    curl_easy_setopt(self->handle, CURLOPT_NOPROXY, "");
    curl_easy_setopt(self->handle, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(self->handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    text_list *route = NULL;
    add_line(&route,
             "::", pd_arena_format(arena, "%s:%u", pd_address_text(address, arena), url->port));
    curl_easy_setopt(self->handle, CURLOPT_CONNECT_TO, route);
    curl_easy_setopt(self->handle, CURLOPT_URL, url->text);
    return route;
}

/* The values of all headers of that name, as one list. NULL if there is none. */
static const char *header_of(CURL *handle, const char *name, pd_arena *arena)
{
    pd_autobuffer pd_buffer values = {0};
    struct curl_header *header;
    size_t count = 0;
    for (; curl_easy_header(handle, name, count, CURLH_HEADER, -1, &header) == CURLHE_OK; count++)
        pd_buffer_printf(&values, "%s%s", count ? ", " : "", header->value);
    return count ? pd_arena_strdup(arena, pd_buffer_text(&values)) : NULL;
}

static int explain(const download *self, const web_url *url, CURLcode result, const char *details,
                   pd_error *err)
{
    if (self->refusal.code)
        return pd_fail_with(err, &self->refusal);
    if (result == CURLE_OK || result == CURLE_WRITE_ERROR) /* the latter for a long fault */
        return 0;
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return pd_fail(err, PD_CANCELLED, "it is no longer wanted");
    const char *cause = *details ? details : curl_easy_strerror(result);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the certificate of %s is not trusted (%s); an operator can add its CA to "
                       "upstream.extra_cas",
                       url->host, cause);
    if (strstr(cause, "wrong version number"))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s:%u does not speak TLS; an operator can list it in registry.plain_http",
                       url->host, url->port);
    return pd_fail(err, PD_UNAVAILABLE, "the connection to %s:%u failed: %s", url->host, url->port,
                   cause);
}

static int exchange(download *self, const web_url *url, uint32_t address, pd_arena *arena,
                    web_reply *reply, pd_error *err)
{
    CURL *handle = self->web->handle;
    set_transport(self->web);
    pd_auto(text_list) text_list *route = set_route(self->web, url, address, arena);
    pd_auto(text_list) text_list *headers = NULL;
    add_line(&headers, "Accept: ", self->request->accept);
    add_line(&headers, "Authorization: ", reply->elsewhere ? NULL : self->request->authorization);
    if (self->received)
        add_line(&headers,
                 "Range: ", pd_arena_format(arena, "bytes=%ju-", (uintmax_t)self->received));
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
    reply->challenges = header_of(handle, "www-authenticate", arena);
    reply->location = header_of(handle, "location", arena);
    reply->fault = pd_arena_strdup(arena, pd_buffer_text(&self->fault));
    curl_easy_reset(handle);
    return explain(self, url, result, details, err);
}

static int visit(download *self, const web_url *url, pd_arena *arena, web_reply *reply,
                 pd_error *err)
{
    bool is_open = pd_text_equal(url->origin, self->web->open_origin);
    if (!url->secure && !is_open && !uplink_allows_plain(self->web->link, url))
        return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_REGISTRY_FORBIDDEN,
                              "the registry points at %s, which is plain HTTP; an operator can "
                              "list it in registry.plain_http",
                              url->origin);
    reach_addresses addresses;
    if (reach_resolve(is_open ? NULL : self->web->policy, url, &addresses, err) < 0)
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
    web_url url = self->request->url;
    for (int redirects = 0; visit(self, &url, arena, reply, err) == 0; redirects++) {
        if (!is_redirect(reply))
            return 0;
        web_url next;
        if (redirects == MAX_REDIRECTS || !web_url_parse(reply->location, &url, arena, &next))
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
        pd_error cause;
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
