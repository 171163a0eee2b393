#include "services/template-builder/oci/uplink.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "services/template-builder/oci/reference.h"

static pd_web_url url_of(const char *scheme, const char *registry, pd_arena *arena)
{
    pd_web_url url;
    const char *text = pd_arena_format(arena, "%s://%s", scheme, registry_authority(registry));
    pd_assert(pd_web_url_parse(text, NULL, arena, &url));
    return url;
}

bool uplink_allows_plain(const uplink *self, const pd_web_url *url)
{
    for (size_t i = 0; i < self->plain_count; i++)
        if (pd_text_equal(self->plain_origins[i], url->origin))
            return true;
    return false;
}

pd_web_url uplink_registry_url(const uplink *self, const char *registry, pd_arena *arena)
{
    pd_web_url plain = url_of("http", registry, arena);
    return uplink_allows_plain(self, &plain) ? plain : url_of("https", registry, arena);
}

static bool parse_mirror(char *text, pd_arena *arena, mirror *parsed)
{
    parsed->registry = registry_name_parse(strsep(&text, "="), arena);
    if (!parsed->registry || !text || !pd_web_url_parse(text, NULL, arena, &parsed->url))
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

uplink *uplink_new(const image_settings *settings, pd_error *err)
{
    pd_auto(uplink) uplink *self = pd_new(uplink);
    self->settings = settings;
    self->web = pd_web_new(&settings->web, err);
    return !self->web || read_registries(self, err) < 0 ? NULL : pd_take(self);
}

void uplink_free(uplink *self)
{
    pd_web_free(self->web);
    pd_arena_wipe(&self->arena);
    free(self);
}
