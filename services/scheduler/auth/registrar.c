#include "services/scheduler/auth/registrar.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/enrolment/invitation.h"
#include "common/pki/pki.h"
#include "services/scheduler/scheduler.h"

/* So that the authority and the fleet's CAs fit in an invitation together. */
#define MAX_FILE_BYTES (PD_MAX_INVITATION_SIZE / 4)
/* A certificate begins this early, for a peer whose clock is behind. */
#define SKEW US_PER_HOUR

struct registrar {
    const struct scheduler_settings *settings;
    pd_credential authority;
    pd_buffer fleet_cas;
    char *grant_public_key;
};

typedef struct registrar registrar_type;
PD_DEFINE_CLEANUP(registrar_type, registrar_free)

static int load(struct registrar *self, const pd_tls_files *tls, pd_error *err)
{
    const struct scheduler_settings *settings = self->settings;
    pd_autobuffer pd_buffer authority = {0}, grant_key = {0};
    if (pd_refuse_utf16(settings->join.authority_file, err) < 0 ||
        pd_file_read(AT_FDCWD, settings->join.authority_file, MAX_FILE_BYTES, &authority, err) <
            0 ||
        pd_pki_split(pd_buffer_text(&authority), &self->authority, err) < 0)
        return pd_wrap(err, "join.authority_file");
    if (pd_file_read(AT_FDCWD, tls->ca_file, MAX_FILE_BYTES, &self->fleet_cas, err) < 0 ||
        pd_file_read(AT_FDCWD, settings->grant_key_file, MAX_FILE_BYTES, &grant_key, err) < 0)
        return -1;
    pd_utf8_repair((char *)pd_buffer_text(&self->fleet_cas));
    self->grant_public_key = pd_pki_public_key(pd_buffer_text(&grant_key), err);
    return self->grant_public_key ? 0 : -1;
}

int registrar_open(const struct scheduler_settings *settings, const pd_tls_files *tls,
                   struct registrar **registrar, pd_error *err)
{
    *registrar = NULL;
    if (!settings->join.authority_file)
        return 0;
    if (!settings->join.scheduler_address)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "join.authority_file is set, so set join.scheduler_address too");
    pd_auto(registrar_type) struct registrar *self = pd_new(struct registrar);
    self->settings = settings;
    if (load(self, tls, err) < 0)
        return -1;
    *registrar = pd_take(self);
    return 0;
}

void registrar_free(struct registrar *registrar)
{
    if (!registrar)
        return;
    pd_credential_done(&registrar->authority);
    pd_buffer_done(&registrar->fleet_cas);
    free(registrar->grant_public_key);
    free(registrar);
}

int registrar_require(const struct registrar *registrar, pd_error *err)
{
    return registrar ? 0
                     : pd_fail(err, PD_FAILED_PRECONDITION,
                               "no host can join this fleet; give its scheduler the settings "
                               "join.authority_file and join.scheduler_address");
}

static pd_validity until(int64_t expire_time)
{
    return (pd_validity){(pd_wall_us() - SKEW) / US_PER_SECOND, expire_time / US_PER_SECOND};
}

/* The authority may be one below the fleet's CA, which peers then need to be shown. */
static char *with_chain(const struct registrar *registrar, const char *certificate, pd_arena *arena)
{
    return pd_arena_format(arena, "%s%s", certificate, registrar->authority.certificate);
}

char *registrar_invite(const struct registrar *registrar, const char *token_id, int64_t expire_time,
                       pd_arena *arena, pd_error *err)
{
    pd_autofree char *name = pd_identity_name(PD_JOINING_HOST, token_id);
    pd_autocredential pd_credential issued = {0};
    if (pd_pki_issue(&registrar->authority, (const char *[]){name, NULL}, until(expire_time),
                     &issued, err) < 0)
        return NULL;
    pd_invitation invitation = PADDOCK__INTERNAL__V1__INVITATION__INIT;
    invitation.scheduler_address = (char *)registrar->settings->join.scheduler_address;
    invitation.authorities = (char *)registrar->fleet_cas.data;
    invitation.certificate = with_chain(registrar, issued.certificate, arena);
    invitation.key = issued.key;
    return pd_invitation_encode(&invitation, arena);
}

int64_t registrar_expiry(const struct registrar *registrar, int64_t now)
{
    return now + registrar->settings->join.certificate_lifetime_ms * US_PER_MS;
}

char *registrar_certify(const struct registrar *registrar, const char *service, const char *host_id,
                        const char *public_key, int64_t expire_time, pd_arena *arena, pd_error *err)
{
    pd_autofree char *name = pd_identity_name(service, host_id);
    const char *names[] = {name, pd_text_equal(service, "host-worker") ? PD_BUS_JOINED_USER : NULL,
                           NULL};
    pd_autofree char *certificate =
        pd_pki_certify(&registrar->authority, names, public_key, until(expire_time), err);
    return certificate ? with_chain(registrar, certificate, arena) : NULL;
}

static char *either(const char *for_hosts, const char *own)
{
    return (char *)(for_hosts ? for_hosts : own);
}

void registrar_describe_fleet(const struct registrar *registrar,
                              Paddock__Internal__V1__JoinFleetResponse *response)
{
    const struct scheduler_settings *own = registrar->settings;
    response->grant_public_key = registrar->grant_public_key;
    response->nats_url = either(own->join.nats_url, own->nats_url);
    response->store_address = either(own->join.store_address, own->store_address);
    response->broker_address = either(own->join.broker_address, own->broker_address);
    response->governor_address = either(own->join.governor_address, own->governor_address);
    response->tools_address = either(own->join.tools_address, own->tools_address);
}
