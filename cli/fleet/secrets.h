/* The local fleet's keys and certificates. */
#pragma once

#include "cli/fleet/member.h"

/* One file holds the certificate and the key, so that they are replaced together. */
#define SECRET_AUTHORITY "authority.pem"
#define SECRET_OPERATOR_KEY "operator.key"
#define SECRET_GRANT_KEY "grant.key"
#define SECRET_AUDIT_KEY "audit.key"
#define SECRET_ACCESS_TOKEN "access-token.secret"

/* The files that secrets_certify writes in a member's folder. */
#define TLS_CA_FILE "ca.crt"
#define TLS_CERT_FILE "tls.crt"
#define TLS_KEY_FILE "tls.key"

/* Makes the secrets that are missing. With `may_renew`, which needs every member to be stopped, it
 * also replaces an authority that would expire before a new certificate does. */
int secrets_ensure(const fleet *f, bool may_renew, pd_error *err);

/* The secret without its final newline, or NULL. */
const char *secrets_read(const fleet *f, const char *name, pd_error *err);

/* The master key's file is in the broker's folder alone: with two copies, a rotation might change
 * one, and a later start put back the other. */
#define MASTER_KEY_FILE "master.key"

/* Puts a new master key before those that the broker has, if any. */
int secrets_add_master_key(const member *broker, pd_error *err);

/* Each gives its service a copy of the secrets that are for it, under the same names. */
int secrets_equip_scheduler(const member *scheduler, pd_error *err);
int secrets_equip_governor(const member *governor, pd_error *err);

#define GRANT_PUBLIC_KEY_FILE "grant.pub"
int secrets_share_grant_public_key(const member *m, pd_error *err);

/* Gives the member a certificate, unless it has one that is far from expiry. */
int secrets_certify(const member *m, pd_error *err);

/* Fails if the member has a certificate, and that is unusable or near expiry. */
int secrets_check_certificate(const member *m, pd_error *err);
