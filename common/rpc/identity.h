/* Who a service is. Its certificate names it, as common name and as DNS name:
 * `<service>.paddock.internal`, or `<host id>.<service>.paddock.internal` for those that each host
 * has one of: the host-worker and the egress-gateway. */
#pragma once

#include "common/base/error.h"

#define PD_IDENTITY_DOMAIN "paddock.internal"
#define PD_MAX_HOST_ID 32
/* The "service" that a join token's certificate names, with the token's id in place of a host's. */
#define PD_JOINING_HOST "joining-host"

/* PEM files. The certificate serves both as a client's and as a server's. */
typedef struct pd_tls_files {
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    bool renews; /* the last two are replaced now and then, and new connections use what is there */
} pd_tls_files;

typedef struct pd_identity {
    char service[32];              /* "scheduler" */
    char host[PD_MAX_HOST_ID + 1]; /* empty unless it is a host's */
} pd_identity;

int pd_identity_parse(const char *name, pd_identity *identity, pd_error *err);

/* Whom the first certificate in a PEM file names. */
int pd_identity_of_certificate(const char *path, pd_identity *identity, pd_error *err);

/* The name in the certificate of `service`; `host` may be NULL. The caller frees it. */
char *pd_identity_name(const char *service, const char *host);
