#include "services/template-builder/oci/uplink.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "services/template-builder/oci/reference.h"

PD_DEFINE_CLEANUP(CURLU, curl_url_cleanup)

static char *url_part(CURLU *url, CURLUPart part, unsigned flags, pd_arena *arena)
{
    char *value;
    if (curl_url_get(url, part, &value, flags) != CURLUE_OK)
        return NULL;
    char *copy = pd_arena_strdup(arena, value);
    curl_free(value);
    return copy;
}

bool web_url_parse(const char *text, const web_url *base, pd_arena *arena, web_url *parsed)
{
    pd_auto(CURLU) CURLU *url = curl_url();
    pd_assert(url);
    if ((base && curl_url_set(url, CURLUPART_URL, base->text, 0) != CURLUE_OK) ||
        curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return false;
    const char *scheme = url_part(url, CURLUPART_SCHEME, 0, arena);
    const char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT, arena);
    char *host = url_part(url, CURLUPART_HOST, 0, arena);
    bool secure = pd_text_equal(scheme, "https");
    uint64_t number;
    if ((!secure && !pd_text_equal(scheme, "http")) || !host || !port ||
        pd_parse_unsigned(port, UINT16_MAX, &number, NULL) < 0)
        return false;
    for (char *at = host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    *parsed = (web_url){
        .origin = pd_arena_format(arena, "%s://%s:%s", scheme, host, port),
        .host = host,
        .path = url_part(url, CURLUPART_PATH, 0, arena),
        .port = (uint16_t)number,
        .secure = secure,
        .username = url_part(url, CURLUPART_USER, CURLU_URLDECODE, arena),
        .password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE, arena),
    };
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    parsed->text = url_part(url, CURLUPART_URL, 0, arena);
    return parsed->text && parsed->path;
}

static web_url url_of(const char *scheme, const char *registry, pd_arena *arena)
{
    web_url url;
    const char *text = pd_arena_format(arena, "%s://%s", scheme, registry_authority(registry));
    pd_assert(web_url_parse(text, NULL, arena, &url));
    return url;
}

bool uplink_allows_plain(const uplink *self, const web_url *url)
{
    for (size_t i = 0; i < self->plain_count; i++)
        if (pd_text_equal(self->plain_origins[i], url->origin))
            return true;
    return false;
}

web_url uplink_registry_url(const uplink *self, const char *registry, pd_arena *arena)
{
    web_url plain = url_of("http", registry, arena);
    return uplink_allows_plain(self, &plain) ? plain : url_of("https", registry, arena);
}

const char *uplink_cas(uplink *self, pd_arena *arena)
{
    PD_LOCK(&self->monitor);
    pd_trusted_cas_review(&self->cas);
    return pd_arena_strdup(arena, pd_buffer_text(&self->cas.pem));
}

static bool parse_mirror(char *text, pd_arena *arena, mirror *parsed)
{
    parsed->registry = registry_name_parse(strsep(&text, "="), arena);
    if (!parsed->registry || !text || !web_url_parse(text, NULL, arena, &parsed->url))
        return false;
    char *prefix = pd_arena_strdup(arena, parsed->url.path + 1);
    if (*prefix && prefix[strlen(prefix) - 1] == '/')
        prefix[strlen(prefix) - 1] = '\0';
    parsed->prefix = *prefix ? pd_arena_format(arena, "%s/", prefix) : "";
    return !*prefix || repository_is_valid(prefix);
}

static int read_registries(uplink *self, pd_error *err)
{
    pd_arena *arena = &self->arena;
    if (!(self->default_registry = registry_name_parse(self->settings->default_registry, arena)))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "registry.default must be " REGISTRY_HUB
                       ", or HOST[:PORT] with a dot or a port in it");

    char **items = pd_config_split(self->settings->mirrors, &self->mirror_count, arena);
    self->mirrors = pd_arena_array(arena, self->mirror_count, sizeof(mirror));
    for (size_t i = 0; i < self->mirror_count; i++)
        if (!parse_mirror(items[i], arena, &self->mirrors[i]))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "item %zu of registry.mirrors must be "
                           "REGISTRY=http[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX]",
                           i + 1);

    items = pd_config_split(self->settings->plain_http, &self->plain_count, arena);
    self->plain_origins = pd_arena_array(arena, self->plain_count, sizeof(char *));
    for (size_t i = 0; i < self->plain_count; i++) {
        const char *name = registry_name_parse(items[i], arena);
        if (!name)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "item %zu of registry.plain_http must be HOST[:PORT]", i + 1);
        self->plain_origins[i] = url_of("http", name, arena).origin;
    }
    return 0;
}

static int read_network(uplink *self, pd_error *err)
{
    const image_settings *settings = self->settings;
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

uplink *uplink_new(const image_settings *settings, pd_error *err)
{
    pd_assert(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    pd_auto(uplink) uplink *self = pd_new(uplink);
    self->settings = settings;
    pd_monitor_init(&self->monitor);
    return read_registries(self, err) < 0 || read_network(self, err) < 0 ? NULL : pd_take(self);
}

void uplink_free(uplink *self)
{
    pd_trusted_cas_done(&self->cas);
    pd_monitor_done(&self->monitor);
    pd_arena_wipe(&self->arena);
    free(self);
    curl_global_cleanup();
}
