#include "cli/fleet/kernel_config.h"

#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include "common/base/text.h"

#define BUILT_IN_COPY "/proc/config.gz"

const char *kernel_config_path(pd_arena *arena)
{
    struct utsname kernel;
    if (access(BUILT_IN_COPY, R_OK) == 0 || uname(&kernel) < 0)
        return BUILT_IN_COPY;
    return pd_arena_format(arena, "/boot/config-%s", kernel.release);
}

static bool has_option(gzFile file, const char *option)
{
    char line[512];
    gzrewind(file);
    while (gzgets(file, line, sizeof line)) {
        const char *rest = pd_text_after(line, option);
        if (rest && (pd_text_after(rest, "=y") || pd_text_after(rest, "=m")))
            return true;
    }
    return false;
}

int kernel_config_find_missing(const char *path, const char *const *options, const char **missing)
{
    gzFile file = gzopen(path, "re");
    if (!file)
        return -1;
    while (*options && has_option(file, *options))
        options++;
    gzclose(file);
    *missing = *options;
    return 0;
}
