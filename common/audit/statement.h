/* What the governor signs about a tenant's audit log, as tokens that never expire. */
#pragma once

#include "common/audit/link.h"

/* The keys of a PEM file. If they are private, the first signs. Any of them verifies. */
typedef struct pd_audit_keys pd_audit_keys;

pd_audit_keys *pd_audit_keys_parse(const char *pem, pd_error *err);
pd_audit_keys *pd_audit_keys_load(const char *path, pd_error *err);
void pd_audit_keys_free(pd_audit_keys *keys);
PD_DEFINE_CLEANUP(pd_audit_keys, pd_audit_keys_free)

bool pd_audit_keys_can_sign(const pd_audit_keys *keys);
/* Their public halves, as PEM. */
const char *pd_audit_keys_public(const pd_audit_keys *keys);

typedef enum pd_audit_claim {
    PD_AUDIT_CHECKPOINT, /* the log reached `end` */
    PD_AUDIT_EXPIRED,    /* it led from `start` to `end`, and those records have expired */
    PD_AUDIT_SEAL,       /* an export leads from the position of `start` to `end` */
    PD_AUDIT_CLAIM_COUNT,
} pd_audit_claim;

/* The names of their lines in an export. */
extern const char *const pd_audit_claim_names[PD_AUDIT_CLAIM_COUNT];

typedef struct pd_audit_statement {
    pd_audit_claim claim;
    const char *tenant_id;
    const char *time; /* RFC 3339: when it was signed */
    pd_audit_mark start;
    pd_audit_mark end;
    int64_t checkpoint_count; /* in a sealed export */
} pd_audit_statement;

/* The token, in `arena`, or NULL. */
char *pd_audit_sign(const pd_audit_keys *keys, const pd_audit_statement *statement, pd_arena *arena,
                    pd_error *err);

/* Fails with PD_DATA_LOSS unless one of the keys has signed `token` as that claim. */
int pd_audit_read_statement(const pd_audit_keys *keys, pd_audit_claim claim, const char *token,
                            pd_audit_statement *statement, pd_arena *arena, pd_error *err);
