#include "common/enrolment/renewer.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/loop/ticker.h"
#include "common/message/message.h"
#include "common/pki/pki.h"
#include "common/rpc/client.h"
#include "paddock/internal/v1/enrolment.methods.h"

#define CHECK_MS 2000
#define MAX_FILE_SIZE (64 * PD_KIB)

struct pd_renewer {
    const char *path;
    pd_rpc_channel *scheduler;
    pd_ticker *ticker;
    atomic_bool stopping;
};

bool pd_renewal_is_due(int64_t written, int64_t expiry, int64_t now)
{
    /* After the clock was set back, the file's age says nothing. */
    return now < written || now - written >= (expiry - written) / 3;
}

int pd_credential_save(const char *path, const char *certificate, const char *key, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "%s%s", certificate, key);
    return pd_file_replace(AT_FDCWD, path, text.data, text.length, 0600, true, err);
}

/* gRPC takes a file of the time 0, as some archives and images have, for one that it cannot read.
 */
static int avoid_time_zero(const char *path, const struct stat *status, pd_error *err)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = 1}};
    if (status->st_mtime == 0 && utimensat(AT_FDCWD, path, times, 0) < 0)
        return pd_fail_errno(err, errno, "cannot give %s a time of modification", path);
    return 0;
}

static int check_file(const char *path, bool *due, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    struct stat status;
    int64_t expiry, now = pd_wall_ms() / 1000;
    if (stat(path, &status) < 0)
        return pd_fail_errno(err, errno, "cannot use %s", path);
    if (avoid_time_zero(path, &status, err) < 0 ||
        pd_file_read(AT_FDCWD, path, MAX_FILE_SIZE, &text, err) < 0)
        return -1;
    if (pd_pki_expiry(pd_buffer_text(&text), &expiry, err) < 0)
        return pd_wrap(err, "%s", path);
    if (now > expiry)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the certificate in %s has run out; remove this host from the fleet, and "
                       "join it again in a new folder",
                       path);
    *due = pd_renewal_is_due(status.st_mtime, expiry, now);
    return 0;
}

static bool is_running(void *renewer)
{
    return !((pd_renewer *)renewer)->stopping;
}

static int renew(pd_renewer *self, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autocredential pd_credential next = {.key = pd_pki_new_key(err)};
    pd_autofree char *public_key = next.key ? pd_pki_public_key(next.key, err) : NULL;
    Paddock__Internal__V1__RenewCertificateRequest request =
        PADDOCK__INTERNAL__V1__RENEW_CERTIFICATE_REQUEST__INIT;
    request.public_key = public_key;
    Paddock__Internal__V1__RenewCertificateResponse *response;
    pd_rpc_options options = {.still_wanted = is_running, .user = self};
    if (!public_key ||
        pd_rpc_call(self->scheduler, &pd_method_renew_certificate, &options, &request.base, &arena,
                    &response, err) < 0 ||
        pd_credential_save(self->path, response->certificate, next.key, err) < 0)
        return -1;
    pd_log_info("renewed the certificate in %s", self->path);
    return 0;
}

static int renew_if_due(void *user, pd_error *err)
{
    pd_renewer *self = user;
    bool due;
    if (check_file(self->path, &due, err) < 0)
        return -1;
    return due ? renew(self, err) : 0;
}

int pd_renewer_start(pd_rpc *rpc, const pd_tls_files *tls, const char *scheduler_address,
                     pd_renewer **renewer, pd_error *err)
{
    *renewer = NULL;
    if (!tls->renews)
        return 0;
    if (!pd_text_equal(tls->cert_file, tls->key_file))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "with tls.renew, tls.cert_file and tls.key_file must be the same file");
    if (check_file(tls->cert_file, &(bool){0}, err) < 0)
        return -1;
    pd_rpc_channel *scheduler =
        pd_rpc_connect(rpc, scheduler_address, tls, "scheduler." PD_IDENTITY_DOMAIN, err);
    if (!scheduler)
        return -1;
    pd_renewer *self = *renewer = pd_new(pd_renewer);
    self->path = tls->cert_file;
    self->scheduler = scheduler;
    self->ticker = pd_ticker_start("certificate renewal", CHECK_MS, renew_if_due, self);
    return 0;
}

void pd_renewer_free(pd_renewer *self)
{
    if (!self)
        return;
    self->stopping = true;
    pd_ticker_stop(self->ticker);
    pd_rpc_channel_free(self->scheduler);
    free(self);
}
