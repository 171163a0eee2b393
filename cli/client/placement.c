#include "cli/client/placement.h"

#include "cli/client/format.h"
#include "cli/client/values.h"

Paddock__V1__Placement *describe_placement(const placement_spec *spec, pd_arena *arena)
{
    if (!spec->host_labels.count && !spec->runtime && !spec->cpu_features.count)
        return NULL;
    Paddock__V1__Placement *placement = pd_message_new(arena, &paddock__v1__placement__descriptor);
    put_pairs(&placement->base, "host_labels", spec->host_labels, arena);
    if (spec->runtime)
        placement->runtime = (char *)spec->runtime;
    placement->cpu_features = spec->cpu_features.items;
    placement->n_cpu_features = spec->cpu_features.count;
    return placement;
}

void show_placement(cli_table *table, const Paddock__V1__Placement *placement, pd_arena *arena)
{
    if (!placement)
        return;
    if (placement->n_host_labels)
        CLI_ROW(table, "needs labels", format_map(arena, PD_STRING_MAP(placement, host_labels)));
    if (*placement->runtime)
        CLI_ROW(table, "needs runtime", placement->runtime);
    for (size_t i = 0; i < placement->n_cpu_features; i++)
        CLI_ROW(table, "needs CPU", placement->cpu_features[i]);
}
