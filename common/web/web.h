/* The operator's word on how a service reaches outside servers: its proxy, its CAs, and the ranges
 * that are closed to tenants. Any thread may use it. */
#pragma once

#include <curl/curl.h>

#include "common/base/lock.h"
#include "common/config/config.h"
#include "common/upstream/proxy.h"
#include "common/upstream/trusted_cas.h"
#include "common/web/url.h"

typedef struct pd_web_settings {
    const char *proxy;
    const char *proxy_exceptions;
    const char *system_cas;
    const char *extra_cas;
    const char *closed_ranges;
} pd_web_settings;

/* The rows of an options table for a pd_web_settings at the offset `at`. The first are for a
 * service that fetches nothing for a tenant. */
/* clang-format off */
#define PD_WEB_UPSTREAM_OPTIONS(at)                                                                \
    {"upstream.proxy", PD_OPTION_TEXT, (at) + offsetof(pd_web_settings, proxy),                    \
     "A proxy that takes CONNECT, as http://[USER:PASSWORD@]HOST:PORT."},                          \
    {"upstream.proxy_exceptions", PD_OPTION_TEXT,                                                  \
     (at) + offsetof(pd_web_settings, proxy_exceptions),                                           \
     "CIDRs, and names with those below them, that are reached without it."},                      \
    {"upstream.system_cas", PD_OPTION_TEXT, (at) + offsetof(pd_web_settings, system_cas),          \
     "The public CAs that may sign a server's certificate.",                                       \
     "/etc/ssl/certs/ca-certificates.crt"},                                                        \
    {"upstream.extra_cas", PD_OPTION_TEXT, (at) + offsetof(pd_web_settings, extra_cas),            \
     "A file or a folder of more CAs."}
#define PD_WEB_OPTIONS(at)                                                                         \
    PD_WEB_UPSTREAM_OPTIONS(at),                                                                   \
    {"closed_ranges", PD_OPTION_TEXT, (at) + offsetof(pd_web_settings, closed_ranges),             \
     "More CIDRs in which it reaches nothing for a tenant without a grant."}
/* clang-format on */

typedef struct pd_web {
    const pd_web_settings *settings;
    char **closed;
    size_t closed_count;
    pd_upstream_proxy proxy;

    pd_monitor monitor;
    pd_trusted_cas cas; /* under the monitor */
    pd_arena arena;
} pd_web;

/* `settings` must outlast it. */
pd_web *pd_web_new(const pd_web_settings *settings, pd_error *err);
/* Accepts NULL. */
void pd_web_free(pd_web *self);
PD_DEFINE_CLEANUP(pd_web, pd_web_free)

/* As their files are now, in PEM form. */
const char *pd_web_cas(pd_web *self, pd_arena *arena);

typedef struct curl_slist pd_curl_list;
PD_DEFINE_CLEANUP(pd_curl_list, curl_slist_free_all)

/* Adds `start` and `value` as one line, unless `value` is NULL. */
void pd_curl_list_add(pd_curl_list **list, const char *start, const char *value);

/* Resets the handle, and aims it at `url` on that very address: neither curl nor the proxy resolves
 * the name, and the environment's proxies do not count. It trusts only `cas`. They and the result,
 * which the caller frees, must outlast the transfer. */
pd_curl_list *pd_web_aim(const pd_web *self, CURL *handle, const pd_web_url *url, uint32_t address,
                         const char *cas);

/* The values of all of a response's headers of that name, as one list. NULL if there is none. */
const char *pd_curl_header(CURL *handle, const char *name, pd_arena *arena);

/* For a transfer that ended with `result`, whose error buffer is `details`. A certificate that is
 * not trusted is PD_FAILED_PRECONDITION, a callback's refusal PD_CANCELLED, the rest
 * PD_UNAVAILABLE. */
int pd_curl_fail(const pd_web_url *url, CURLcode result, const char *details, pd_error *err);
