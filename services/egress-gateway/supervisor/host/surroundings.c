#include "services/egress-gateway/supervisor/host/surroundings.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/upstream/proxy.h"
#include "common/upstream/trusted_cas.h"
#include "services/egress-gateway/base/name_servers.h"
#include "services/egress-gateway/supervisor/host/closed_ranges.h"

#define RESOLV_CONF "/etc/resolv.conf"
#define MAX_RESOLV_CONF (64 * PD_KIB)

struct surroundings {
    pd_callback *changed;
    void *user;
    pd_arena arena; /* for what never changes */
    Paddock__Internal__V1__GatewayToProxy__Configure description;
    Paddock__V1__EgressLimits limits;
    char *resolv_conf;
    pd_trusted_cas cas;
    closed_ranges *closed;
};

/* Returns whether it has changed. A file that cannot be read counts as unchanged. */
static bool read_resolv_conf(surroundings *self)
{
    pd_autobuffer pd_buffer text = {0};
    if (self->description.n_resolvers ||
        pd_file_read(AT_FDCWD, RESOLV_CONF, MAX_RESOLV_CONF, &text, NULL) < 0)
        return false;
    pd_autofree char *contents = pd_strdup(pd_buffer_text(&text));
    pd_utf8_repair(contents);
    if (pd_text_equal(contents, self->resolv_conf))
        return false;
    free(self->resolv_conf);
    self->resolv_conf = pd_take(contents);
    return true;
}

void surroundings_review(surroundings *self, char *const *fleet_addresses, size_t count)
{
    bool changed = read_resolv_conf(self);
    changed |= pd_trusted_cas_review(&self->cas);
    changed |= closed_ranges_review(self->closed, fleet_addresses, count);
    if (changed)
        self->changed(self->user);
}

Paddock__Internal__V1__GatewayToProxy__Configure *surroundings_describe(surroundings *self)
{
    Paddock__Internal__V1__GatewayToProxy__Configure *description = &self->description;
    description->resolv_conf = self->resolv_conf;
    description->trusted_cas = (char *)pd_buffer_text(&self->cas.pem);
    description->closed_ranges = closed_ranges_list(self->closed, &description->n_closed_ranges);
    return description;
}

static void describe_settings(surroundings *self, const gateway_settings *settings)
{
    Paddock__Internal__V1__GatewayToProxy__Configure *description = &self->description;
    paddock__internal__v1__gateway_to_proxy__configure__init(description);
    description->resolvers =
        pd_config_split(settings->resolvers, &description->n_resolvers, &self->arena);
    if (settings->upstream_proxy)
        description->upstream_proxy = (char *)settings->upstream_proxy;
    description->upstream_proxy_exceptions =
        pd_config_split(settings->upstream_proxy_exceptions,
                        &description->n_upstream_proxy_exceptions, &self->arena);
    paddock__v1__egress_limits__init(&self->limits);
    self->limits.connections = (uint32_t)settings->connections;
    self->limits.connections_per_second = (uint32_t)settings->connections_per_second;
    self->limits.bytes_per_second = settings->mib_per_second * PD_MIB;
    description->default_limits = &self->limits;
}

/* With the proxies' own parsers, so that a mistake stops the start and not each proxy. */
static int check_settings(const Paddock__Internal__V1__GatewayToProxy__Configure *description,
                          pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    if (name_servers_parse(description->resolvers, description->n_resolvers, "", &(name_servers){0},
                           err) < 0)
        return pd_wrap(err, "dns.resolvers");
    if (pd_upstream_proxy_parse(description->upstream_proxy, description->upstream_proxy_exceptions,
                                description->n_upstream_proxy_exceptions, &arena,
                                &(pd_upstream_proxy){0}, err) < 0)
        return pd_wrap(err, "upstream.proxy");
    return 0;
}

surroundings *surroundings_new(pd_loop *loop, const gateway_settings *settings,
                               pd_callback *changed, void *user, pd_error *err)
{
    surroundings *self = pd_new(surroundings);
    *self = (surroundings){changed, user, .resolv_conf = pd_strdup("")};
    describe_settings(self, settings);
    read_resolv_conf(self);
    if (check_settings(&self->description, err) == 0 &&
        pd_trusted_cas_load(&self->cas, settings->system_cas, settings->extra_cas, err) == 0 &&
        (self->closed = closed_ranges_new(loop, settings, changed, user, err)))
        return self;
    surroundings_free(self);
    return NULL;
}

void surroundings_free(surroundings *self)
{
    if (!self)
        return;
    closed_ranges_free(self->closed);
    pd_trusted_cas_done(&self->cas);
    free(self->resolv_conf);
    pd_arena_done(&self->arena);
    free(self);
}
