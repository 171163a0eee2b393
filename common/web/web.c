#include "common/web/web.h"

#include <stdlib.h>
#include <string.h>

static int read_settings(pd_web *self, pd_error *err)
{
    const pd_web_settings *settings = self->settings;
    self->closed = pd_config_split(settings->closed_ranges, &self->closed_count, &self->arena);
    for (size_t i = 0; i < self->closed_count; i++)
        if (pd_cidr_parse(self->closed[i], &(pd_cidr){0}, err) < 0)
            return pd_wrap(err, "closed_ranges");
    size_t count;
    char **exceptions = pd_config_split(settings->proxy_exceptions, &count, &self->arena);
    if (pd_upstream_proxy_parse(settings->proxy, exceptions, count, &self->arena, &self->proxy,
                                err) < 0)
        return pd_wrap(err, "upstream.proxy");
    return pd_trusted_cas_load(&self->cas, settings->system_cas, settings->extra_cas, err);
}

pd_web *pd_web_new(const pd_web_settings *settings, pd_error *err)
{
    pd_assert(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    pd_auto(pd_web) pd_web *self = pd_new(pd_web);
    self->settings = settings;
    pd_monitor_init(&self->monitor);
    return read_settings(self, err) < 0 ? NULL : pd_take(self);
}

void pd_web_free(pd_web *self)
{
    if (!self)
        return;
    pd_trusted_cas_done(&self->cas);
    pd_monitor_done(&self->monitor);
    pd_arena_wipe(&self->arena);
    free(self);
    curl_global_cleanup();
}

const char *pd_web_cas(pd_web *self, pd_arena *arena)
{
    PD_LOCK(&self->monitor);
    pd_trusted_cas_review(&self->cas);
    return pd_arena_strdup(arena, pd_buffer_text(&self->cas.pem));
}

void pd_curl_list_add(pd_curl_list **list, const char *start, const char *value)
{
    if (!value)
        return;
    pd_autofree char *line = pd_format("%s%s", start, value);
    *list = curl_slist_append(*list, line);
    pd_assert(*list);
}

static void set_transport(CURL *handle, const char *cas)
{
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "paddock/" PADDOCK_VERSION);
    curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB,
                     (&(struct curl_blob){(char *)cas, strlen(cas), CURL_BLOB_NOCOPY}));
}

pd_curl_list *pd_web_aim(const pd_web *self, CURL *handle, const pd_web_url *url, uint32_t address,
                         const char *cas)
{
    pd_autoarena pd_arena arena = {0};
    curl_easy_reset(handle);
    set_transport(handle, cas);
    bool proxied = pd_upstream_proxy_carries(&self->proxy, url->host, address);
    curl_easy_setopt(handle, CURLOPT_PROXY, proxied ? self->settings->proxy : "");
    curl_easy_setopt(handle, CURLOPT_PROXYPORT, (long)self->proxy.port);
    curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
    curl_easy_setopt(handle, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    pd_curl_list *route = NULL;
    pd_curl_list_add(&route, "::",
                     pd_arena_format(&arena, "%s:%u", pd_address_text(address, &arena), url->port));
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, route);
    curl_easy_setopt(handle, CURLOPT_URL, url->text);
    return route;
}

const char *pd_curl_header(CURL *handle, const char *name, pd_arena *arena)
{
    pd_autobuffer pd_buffer values = {0};
    struct curl_header *header;
    size_t count = 0;
    for (; curl_easy_header(handle, name, count, CURLH_HEADER, -1, &header) == CURLHE_OK; count++)
        pd_buffer_printf(&values, "%s%s", count ? ", " : "", header->value);
    return count ? pd_arena_strdup(arena, pd_buffer_text(&values)) : NULL;
}

int pd_curl_fail(const pd_web_url *url, CURLcode result, const char *details, pd_error *err)
{
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return pd_fail(err, PD_CANCELLED, "it is no longer wanted");
    const char *cause = *details ? details : curl_easy_strerror(result);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the certificate of %s is not trusted (%s); an operator can add its CA to "
                       "upstream.extra_cas",
                       url->host, cause);
    return pd_fail(err, PD_UNAVAILABLE, "the connection to %s:%u failed: %s", url->host, url->port,
                   cause);
}
