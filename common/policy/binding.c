#include "common/policy/binding.h"

#include <string.h>

#include "common/base/text.h"
#include "common/policy/match.h"

typedef Paddock__V1__SecretBinding secret_binding;

static const char *const usual_headers[] = {
    "authorization",
    "api-key",
    "apikey",
    "private-token",
    "x-access-token",
    "x-api-key",
    "x-api-token",
    "x-auth-token",
    "x-goog-api-key",
    "x-vault-token",
    "x-nuget-apikey",
    "ocp-apim-subscription-key",
    NULL,
};

bool pd_binding_names_host(const secret_binding *binding, const char *host)
{
    for (size_t i = 0; i < binding->n_hosts; i++)
        if (pd_host_matches(binding->hosts[i], host))
            return true;
    return false;
}

bool pd_binding_takes_method(const secret_binding *binding, const char *method)
{
    return binding->n_methods == 0 || pd_text_among(method, binding->methods, binding->n_methods);
}

bool pd_binding_takes_path(const secret_binding *binding, const char *path)
{
    for (size_t i = 0; i < binding->n_paths; i++)
        if (pd_path_matches(binding->paths[i], path) == PD_PATH_MATCHES)
            return true;
    return binding->n_paths == 0;
}

bool pd_binding_takes_header(const secret_binding *binding, const char *name)
{
    return binding->n_headers ? pd_text_among(name, binding->headers, binding->n_headers)
                              : pd_text_listed(name, usual_headers);
}

bool pd_binding_takes_parameter(const secret_binding *binding, const char *name)
{
    return pd_text_among(name, binding->query_parameters, binding->n_query_parameters);
}

static bool covers_host(const secret_binding *binding, const char *pattern)
{
    /* No pattern but a wildcard's has a label "*", so a name with one stands for all below it. */
    return pd_text_among(pattern, binding->hosts, binding->n_hosts) ||
           pd_binding_names_host(binding, pattern);
}

/* One pattern with wildcards is known to lie within another only below a plain prefix. */
static bool covers_path(const secret_binding *binding, const char *pattern)
{
    if (!strchr(pattern, '*') && pd_binding_takes_path(binding, pattern))
        return true;
    for (size_t i = 0; i < binding->n_paths; i++) {
        const char *wider = binding->paths[i];
        size_t plain = strcspn(wider, "*");
        if (pd_text_equal(wider, pattern) ||
            (pd_text_equal(wider + plain, "**") && strncmp(wider, pattern, plain) == 0))
            return true;
    }
    return binding->n_paths == 0;
}

static bool covers_all(bool (*covers)(const secret_binding *, const char *),
                       const secret_binding *binding, char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!covers(binding, list[i]))
            return false;
    return true;
}

bool pd_binding_adds_hosts(const secret_binding *before, const secret_binding *after)
{
    return (after->any_header_rule && !before->any_header_rule) ||
           !covers_all(covers_host, before, after->hosts, after->n_hosts);
}

const char *pd_binding_widening(const secret_binding *before, const secret_binding *after)
{
    if (after->any_header_rule && !before->any_header_rule)
        return "any_header_rule";
    if (pd_binding_adds_hosts(before, after))
        return "hosts";
    if ((before->n_methods && !after->n_methods) ||
        !covers_all(pd_binding_takes_method, before, after->methods, after->n_methods))
        return "methods";
    if ((before->n_paths && !after->n_paths) ||
        !covers_all(covers_path, before, after->paths, after->n_paths))
        return "paths";
    if ((before->n_headers && !after->n_headers) ||
        !covers_all(pd_binding_takes_header, before, after->headers, after->n_headers))
        return "headers";
    if (!covers_all(pd_binding_takes_parameter, before, after->query_parameters,
                    after->n_query_parameters))
        return "query_parameters";
    if (before->requests_per_minute &&
        (!after->requests_per_minute || after->requests_per_minute > before->requests_per_minute))
        return "requests_per_minute";
    return after->allow_plain_http && !before->allow_plain_http ? "allow_plain_http" : NULL;
}
