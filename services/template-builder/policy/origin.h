/* What sandboxes start from: a build or a converted image. */
#pragma once

#include "common/base/arena.h"
#include "paddock/internal/v1/records.pb-c.h"
#include "paddock/v1/templates.pb-c.h"

#define DEFAULT_DISK_MIB 10240

struct origin {
    const char *snapshot_id; /* of its disk */
    const Paddock__V1__TemplateConfig *config;
    const Paddock__V1__NetworkPolicy *policy; /* while it starts; may be NULL */
    int64_t ready_timeout_ms;
    const char *seed; /* origins with one seed can share their memory snapshots */
};

/* From the disk, the config and the policy. */
char *origin_seed(const struct origin *origin, pd_arena *arena);

/* Whether a sandbox that merely boots its disk would lack something. */
bool origin_has_commands(const struct origin *origin);

/* The config as hosts take it. */
Paddock__Internal__V1__TemplateRecord *origin_defaults(const struct origin *origin,
                                                       pd_arena *arena);

/* The default disk for an image of this size, which leaves room to work in. */
uint32_t disk_mib_for_image(uint32_t image_mib);

/* `wish`, which may be NULL, with its zeros taken from `fallback`, and then from the defaults. */
Paddock__V1__Shape *shape_settle(const Paddock__V1__Shape *wish, const Paddock__V1__Shape *fallback,
                                 pd_arena *arena);

char *shape_key(const Paddock__V1__Shape *shape, pd_arena *arena);
