/* Issues what a host needs in order to join the fleet, and to stay in it. */
#pragma once

#include "common/rpc/identity.h"
#include "paddock/internal/v1/enrolment.pb-c.h"
#include "services/scheduler/auth/secret.h"

/* Those under `join.`. The addresses are where hosts reach each service. */
struct join_settings {
    const char *authority_file;
    int64_t certificate_lifetime_ms;
    const char *scheduler_address;
    const char *nats_url;
    const char *store_address;
    const char *broker_address;
    const char *governor_address;
    const char *tools_address;
};

struct scheduler_settings;
struct registrar;

/* Leaves `*registrar` NULL if the settings name no authority. It borrows them. */
int registrar_open(const struct scheduler_settings *settings, const pd_tls_files *tls,
                   struct registrar **registrar, pd_error *err);
void registrar_free(struct registrar *registrar);

/* Fails, naming the settings that it lacks, for a NULL registrar. The calls below need one. */
int registrar_require(const struct registrar *registrar, pd_error *err);

/* The secret of a join token, or NULL. */
char *registrar_invite(const struct registrar *registrar, const char *token_id, int64_t expire_time,
                       pd_arena *arena, pd_error *err);

/* When a certificate that is issued at `now` ends. */
int64_t registrar_expiry(const struct registrar *registrar, int64_t now);

/* A certificate for a host's worker or egress-gateway, with its chain; or NULL. */
char *registrar_certify(const struct registrar *registrar, const char *service, const char *host_id,
                        const char *public_key, int64_t expire_time, pd_arena *arena,
                        pd_error *err);

/* Fills in all that is the same for every host. */
void registrar_describe_fleet(const struct registrar *registrar,
                              Paddock__Internal__V1__JoinFleetResponse *response);
