#include "common/audit/walk.h"

#include <inttypes.h>

#include "common/base/text.h"

int pd_audit_walk_link(pd_audit_walk *walk, const pd_audit_link *link, const char *hash,
                       pd_error *err)
{
    if (link->position <= walk->at.position || link->position - 1 != walk->at.position)
        return pd_fail(err, PD_DATA_LOSS,
                       "record %" PRId64 " comes after record %" PRId64
                       ", so records were removed or reordered",
                       link->position, walk->at.position);
    pd_audit_hash computed = pd_audit_link_hash(&walk->at.hash, link);
    if (!pd_text_equal(computed.text, hash))
        return pd_fail(err, PD_DATA_LOSS,
                       "record %" PRId64 " does not have its hash, so it or the one before it was "
                       "changed",
                       link->position);
    walk->at = (pd_audit_mark){link->position, computed};
    return 0;
}

int pd_audit_walk_statement(pd_audit_walk *walk, pd_audit_claim claim, const char *token,
                            pd_audit_statement *statement, pd_arena *arena, pd_error *err)
{
    const char *name = pd_audit_claim_names[claim];
    if (pd_audit_read_statement(walk->keys, claim, token, statement, arena, err) < 0)
        return -1;
    if (!pd_text_equal(statement->tenant_id, walk->tenant_id))
        return pd_fail(err, PD_DATA_LOSS, "the '%s' is of another tenant's log", name);
    const pd_audit_mark *joint = claim == PD_AUDIT_EXPIRED ? &statement->start : &statement->end;
    if (joint->position != walk->at.position)
        return pd_fail(err, PD_DATA_LOSS,
                       "the '%s' belongs after record %" PRId64 ", and is after record %" PRId64
                       ", so records were removed, added or reordered",
                       name, joint->position, walk->at.position);
    if (!pd_audit_marks_equal(joint, &walk->at))
        return pd_fail(err, PD_DATA_LOSS,
                       "the '%s' after record %" PRId64
                       " was signed for other records, so some before it were changed",
                       name, joint->position);
    walk->at = statement->end;
    return 0;
}
