/* Whether a host can load a snapshot's memory. The scheduler asks before the host does. Pure. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "paddock/internal/v1/records.pb-c.h"

typedef Paddock__Internal__V1__Platform pd_platform;

/* A host makes each revision of the virtual hardware from this one up to its own. */
#define PD_OLDEST_MACHINE_REVISION 2

bool pd_platform_has_feature(const pd_platform *platform, const char *feature);

/* PD_FAILED_PRECONDITION, with reason MEMORY_NOT_LOADABLE, names what `here` lacks. */
int pd_platform_check(const pd_platform *here, const pd_platform *saved, pd_error *err);
