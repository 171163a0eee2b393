/* Keeps the certificate of a joined host's service current. The certificate and its key are in one
 * file, so that they are replaced together. */
#pragma once

#include "common/rpc/identity.h"
#include "common/rpc/runtime.h"

/* For the option table of a service that can have a renewer. */
#define PD_RENEW_HELP "Whether it renews its certificate, as the services of a joined host do."

typedef struct pd_renewer pd_renewer;

/* Leaves `*renewer` NULL unless `tls` renews. Its paths must last. Fails for a certificate that has
 * run out, since nothing can renew that. */
int pd_renewer_start(pd_rpc *rpc, const pd_tls_files *tls, const char *scheduler_address,
                     pd_renewer **renewer, pd_error *err);
void pd_renewer_free(pd_renewer *self);
PD_DEFINE_CLEANUP(pd_renewer, pd_renewer_free)

/* Whether a third of the time from `written` to `expiry` has passed. In seconds since the epoch. */
bool pd_renewal_is_due(int64_t written, int64_t expiry, int64_t now);

/* Replaces the file at `path`, which only its owner can then read. */
int pd_credential_save(const char *path, const char *certificate, const char *key, pd_error *err);
