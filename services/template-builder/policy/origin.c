#include "services/template-builder/policy/origin.h"

#include "services/template-builder/policy/digest.h"

enum { DEFAULT_VCPUS = 1, DEFAULT_MEMORY_MIB = 512, TEMPLATE_RECORD_FORMAT = 1 };

char *origin_seed(const struct origin *origin, pd_arena *arena)
{
    return DIGEST_OF(arena, "seed 1", origin->snapshot_id, digest_of_message(origin->config, arena),
                     digest_of_message(origin->policy, arena));
}

bool origin_has_commands(const struct origin *origin)
{
    return origin->config->n_start_argv > 0 || origin->config->n_ready_argv > 0;
}

Paddock__Internal__V1__TemplateRecord *origin_defaults(const struct origin *origin, pd_arena *arena)
{
    const Paddock__V1__TemplateConfig *config = origin->config;
    Paddock__Internal__V1__TemplateRecord *record =
        pd_message_new(arena, &paddock__internal__v1__template_record__descriptor);
    record->format = TEMPLATE_RECORD_FORMAT;
    record->digest = pd_arena_strdup(arena, origin->seed);
    record->user = *config->user ? config->user : "root";
    record->workdir = config->workdir;
    record->start_argv = config->start_argv;
    record->n_start_argv = config->n_start_argv;
    record->ready_argv = config->ready_argv;
    record->n_ready_argv = config->n_ready_argv;
    record->start_user = config->start_user;
    record->start_workdir = config->start_workdir;
    pd_message_put_all(&record->base, "env", PD_STRING_MAP(config, env), arena);
    return record;
}

uint32_t disk_mib_for_image(uint32_t image_mib)
{
    /* In whole defaults, so that images come in few shapes. */
    uint32_t needed = image_mib + DEFAULT_DISK_MIB / 2;
    return (needed + DEFAULT_DISK_MIB - 1) / DEFAULT_DISK_MIB * DEFAULT_DISK_MIB;
}

static void lay_over(Paddock__V1__Shape *shape, const Paddock__V1__Shape *over)
{
    if (over && over->vcpus)
        shape->vcpus = over->vcpus;
    if (over && over->memory_mib)
        shape->memory_mib = over->memory_mib;
    if (over && over->disk_mib)
        shape->disk_mib = over->disk_mib;
}

Paddock__V1__Shape *shape_settle(const Paddock__V1__Shape *wish, const Paddock__V1__Shape *fallback,
                                 pd_arena *arena)
{
    Paddock__V1__Shape *shape = pd_message_new(arena, &paddock__v1__shape__descriptor);
    shape->vcpus = DEFAULT_VCPUS;
    shape->memory_mib = DEFAULT_MEMORY_MIB;
    shape->disk_mib = DEFAULT_DISK_MIB;
    lay_over(shape, fallback);
    lay_over(shape, wish);
    return shape;
}

char *shape_key(const Paddock__V1__Shape *shape, pd_arena *arena)
{
    return pd_arena_format(arena, "%u/%u/%u", shape->vcpus, shape->memory_mib, shape->disk_mib);
}
