#include "services/api-gateway/renewal.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/log.h"

enum { INTERVAL_MS = 2000 };

struct watched {
    const char *path;
    struct stat seen;
};

struct renewal {
    pd_http_server *server;
    pd_timer *timer;
    struct watched certificate;
    struct watched key;
};

static bool has_changed(struct watched *file)
{
    struct stat before = file->seen;
    const struct stat *now = &file->seen;
    return stat(file->path, &file->seen) == 0 &&
           (now->st_ino != before.st_ino || now->st_size != before.st_size ||
            now->st_ctim.tv_sec != before.st_ctim.tv_sec ||
            now->st_ctim.tv_nsec != before.st_ctim.tv_nsec);
}

static bool either_has_changed(renewal *watch)
{
    bool certificate = has_changed(&watch->certificate);
    return has_changed(&watch->key) || certificate;
}

static void look(void *user)
{
    renewal *watch = user;
    pd_error err;
    pd_timer_start(watch->timer, INTERVAL_MS);
    if (!either_has_changed(watch))
        return;
    if (pd_http_server_reload_tls(watch->server, &err) == 0)
        pd_log_info("took up the new certificate in %s", watch->certificate.path);
    else
        pd_log_warn("keeping the old certificate: %s", err.message);
}

renewal *renewal_start(pd_loop *loop, pd_http_server *server, const char *cert_file,
                       const char *key_file)
{
    if (!cert_file)
        return NULL;
    renewal *watch = pd_new(renewal);
    *watch = (renewal){server, pd_timer_new(loop, look, watch), {cert_file}, {key_file}};
    either_has_changed(watch);
    pd_timer_start(watch->timer, INTERVAL_MS);
    return watch;
}

void renewal_stop(renewal *watch)
{
    pd_timer_free(watch->timer);
    free(watch);
}
