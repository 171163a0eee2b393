#include "cli/identity/scope.h"

#include "cli/client/format.h"
#include "cli/policy/append.h"

#define AT(member) offsetof(scope_spec, member)

const cli_option scope_options[] = {
    {"--scope-allow", "DESTINATION", CLI_LIST, AT(ceiling.allow),
     "The most that its sandboxes may reach; may be repeated"},
    {"--scope-ceiling", "FILE", CLI_TEXT, AT(ceiling.file), "The same, as a policy file"},
    {"--scope-secret", "NAME", CLI_LIST, AT(secrets),
     "A secret that they may use, or '*'; may be repeated (default: none)"},
    {"--scope-volume", "NAME", CLI_LIST, AT(volumes), "Likewise, a volume"},
    {"--scope-tool-server", "NAME", CLI_LIST, AT(tool_servers), "Likewise, a tool server"},
    {"--scope-audience", "AUDIENCE", CLI_LIST, AT(audiences),
     "Likewise, an audience of identity tokens"},
    {0},
};

static bool has_ceiling(const scope_spec *spec)
{
    return spec->ceiling.file || spec->ceiling.allow.count;
}

bool scope_is_given(const scope_spec *spec)
{
    return has_ceiling(spec) || spec->secrets.count || spec->volumes.count ||
           spec->tool_servers.count || spec->audiences.count;
}

Paddock__V1__Scope *describe_scope(const scope_spec *spec, pd_arena *arena, pd_error *err)
{
    Paddock__V1__Scope *scope = pd_message_new(arena, &paddock__v1__scope__descriptor);
    scope->secrets = spec->secrets.items;
    scope->n_secrets = spec->secrets.count;
    scope->volumes = spec->volumes.items;
    scope->n_volumes = spec->volumes.count;
    scope->tool_servers = spec->tool_servers.items;
    scope->n_tool_servers = spec->tool_servers.count;
    scope->audiences = spec->audiences.items;
    scope->n_audiences = spec->audiences.count;
    if (!has_ceiling(spec))
        return scope;
    Paddock__V1__NetworkPolicy *ceiling =
        describe_policy(&spec->ceiling, FILE_OF_CEILING, NULL, arena, err);
    if (!ceiling)
        return NULL;
    APPEND(scope, ceilings, ceiling, arena);
    return scope;
}

static void show_list(cli_table *table, const char *name, char *const *items, size_t count,
                      pd_arena *arena)
{
    CLI_ROW(table, name, count ? format_list(arena, items, count) : "none");
}

void show_scope(cli_table *table, const Paddock__V1__Scope *scope, pd_arena *arena)
{
    show_list(table, "secrets", scope->secrets, scope->n_secrets, arena);
    show_list(table, "volumes", scope->volumes, scope->n_volumes, arena);
    show_list(table, "tool servers", scope->tool_servers, scope->n_tool_servers, arena);
    show_list(table, "audiences", scope->audiences, scope->n_audiences, arena);
}
