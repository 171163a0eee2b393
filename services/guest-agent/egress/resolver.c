#include "services/guest-agent/egress/resolver.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "services/guest-agent/boot/network.h"
#include "services/guest-agent/egress/layout.h"

#define RESOLV_CONF "/etc/resolv.conf"

/* It replaces a link, and not what that leads to. */
static int write_conf(const char *path, pd_error *err)
{
    static const char text[] = "nameserver " NETWORK_GATEWAY "\n";
    return pd_file_replace(AT_FDCWD, path, text, strlen(text), 0644, false, err);
}

int resolver_set(pd_error *err)
{
    struct stat status;
    if (access(OWN_RESOLV_CONF, F_OK) == 0 && stat(RESOLV_CONF, &status) == 0 && status.st_size > 0)
        return 0;
    if (pd_directory_make(OWN_DIR, 0755, err) < 0 || write_conf(RESOLV_CONF, err) < 0)
        return -1;
    return write_conf(OWN_RESOLV_CONF, err);
}
