/* How long a tenant goes without a proxy when one has ended badly. It is pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `last_ms` is the rest before that proxy, or 0. One that `had_served` may have died of a guest's
 * traffic, and that guest must not keep the tenant's other sandboxes waiting. One that never got so
 * far shows a fault of the host's, which no haste would mend. */
int64_t rest_after(int64_t last_ms, int64_t lived_ms, bool had_served);
