/* What a host keeps of the fleet that it has joined, in its folder's join/:
 *
 *   ca.crt grant.pub         what it trusts
 *   <service>.yaml           the settings that tie the worker or the egress-gateway to the fleet
 *   <service>/credential.pem its certificate and key, which it replaces itself */
#pragma once

#include "cli/fleet/member.h"
#include "common/enrolment/invitation.h"
#include "common/pki/pki.h"
#include "common/rpc/identity.h"

typedef struct admission {
    const pd_invitation *invitation;
    const Paddock__Internal__V1__JoinFleetResponse *answer;
    const char *worker_key, *egress_key;
    account worker, egress;
} admission;

int joined_save(const fleet *f, const admission *got, pd_error *err);

/* Appends <service>.yaml to the member's other settings. */
int joined_read_settings(const member *m, pd_buffer *config, pd_error *err);

/* The worker's. */
pd_tls_files joined_tls(const fleet *f);
