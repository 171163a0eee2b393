/* What the figures were taken on. */
#pragma once

#include "common/json/json.h"

typedef struct machine {
    const char *cpu;
    long cores;
    long memory_mib;
    bool is_virtual;
    const char *system;
    const char *kernel;
} machine;

machine this_machine(pd_arena *arena);
const char *machine_text(const machine *m, pd_arena *arena);
json_t *machine_json(const machine *m);

/* What follows `name` and then `separator` on a line of `text`, without blanks or quotes around it.
 * "unknown" if there is no such line. */
const char *value_in(const char *text, const char *name, char separator, pd_arena *arena);

/* Those that this process may run on. */
unsigned usable_cores(void);
