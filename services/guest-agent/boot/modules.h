/* The agent as the kernel's modprobe, so that an image needs none. */
#pragma once

#include "common/base/arena.h"
#include "services/guest-agent/boot/mounts.h"

#define MODULES_DIR RUN_DIR "/modules"
#define MODPROBE RUN_DIR "/modprobe"

/* The texts of depmod's files. */
struct module_index {
    const char *dependencies;
    const char *aliases;
    const char *soft_dependencies;
};

struct module_file {
    struct module_file *next;
    const char *path; /* below the modules' folder */
    bool asked_for;   /* and not only needed by one that was */
};

/* What to load for a module's name or alias, in order. NULL if there is no such module. */
struct module_file *modules_resolve(const struct module_index *index, const char *name,
                                    pd_arena *arena);

/* Once MODULES_DIR is mounted: has the kernel load modules as they are needed, and makes the
 * devices whose first use loads one. */
int modules_enable(pd_error *err);

/* The program MODPROBE. Returns its exit code. */
int modprobe_main(char **argv);
