#include "services/api-gateway/e2b/control/port_forms.h"

#include "common/message/message.h"
#include "common/port/settings.h"
#include "e2b/api.pb-c.h"
#include "services/api-gateway/dispatch/port_token.h"
#include "services/api-gateway/dispatch/port_url.h"
#include "services/api-gateway/e2b/control/settings.h"

typedef Paddock__V1__PortSettings port_settings;

static const struct e2b_lacking lacking_settings[] = {
    {"exposeLocalhostPorts", "true", "hiding the servers on a sandbox's loopback"},
    {NULL},
};

static int take_body(json_t *network, pd_arena *arena, E2b__PortsBody **body, pd_error *err)
{
    const ProtobufCMessageDescriptor *descriptor = &e2b__ports_body__descriptor;
    pd_auto(json_t) json_t *taken = json_object();
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        json_t *member = e2b_take_member(network, descriptor->fields[i].name);
        if (member)
            json_object_set_new(taken, descriptor->fields[i].name, member);
    }
    return e2b_decode(descriptor, taken, arena, body, err);
}

/* The settings are checked after each is added, so that an error can give E2B's name for it. */
static int read_settings(const E2b__PortsBody *body, port_settings *ports, pd_error *err)
{
    ports->all_public = !body->allowpublictraffic || body->allowpublictraffic->value;
    ports->host_header = body->maskrequesthost;
    if (pd_port_settings_check(ports, err) < 0)
        return pd_wrap(err, "maskRequestHost");
    ports->tls_ports = body->httpsports;
    ports->n_tls_ports = body->n_httpsports;
    if (pd_port_settings_check(ports, err) < 0)
        return pd_wrap(err, "httpsPorts");
    if (pd_port_speaks_tls(ports, ENVD_PORT))
        return pd_fail(err, PD_INVALID_ARGUMENT, "httpsPorts: %d is envd's port", ENVD_PORT);
    return 0;
}

port_settings *e2b_read_ports(json_t *network, pd_arena *arena, pd_error *err)
{
    port_settings *ports = pd_message_new(arena, &paddock__v1__port_settings__descriptor);
    E2b__PortsBody *body;
    if (e2b_drop_settings(network, lacking_settings, err) < 0 ||
        take_body(network, arena, &body, err) < 0 || read_settings(body, ports, err) < 0)
        return NULL;
    return ports;
}

void e2b_describe_ports(const port_settings *ports, json_t *info)
{
    if (!json_object_get(info, "network"))
        json_object_set_new(info, "network", json_object());
    json_t *network = json_object_get(info, "network");
    json_object_set_new(network, "allowPublicTraffic", json_boolean(ports && ports->all_public));
    if (ports && *ports->host_header)
        json_object_set_new(network, "maskRequestHost", json_string(ports->host_header));
    if (!ports || ports->n_tls_ports == 0)
        return;
    json_t *secured = json_array();
    for (size_t i = 0; i < ports->n_tls_ports; i++)
        json_array_append_new(secured, json_integer(ports->tls_ports[i]));
    json_object_set_new(network, "httpsPorts", secured);
}

json_t *e2b_traffic_token(const port_settings *ports, const char *access_token)
{
    sandbox_record sandbox = PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
    sandbox.access_token = (char *)access_token;
    sandbox.ports = (port_settings *)ports;
    pd_autoarena pd_arena arena = {0};
    return json_string(port_token_sign(&sandbox, (struct port_claim){0}, &arena));
}
