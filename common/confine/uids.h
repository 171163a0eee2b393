/* Gives each VMM and proxy a uid that no other of the machine has, whichever host it belongs to.
 * A claim is a link from the uid to a folder of the claimant's, and lapses when that folder goes.
 */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

#define PD_UID_CLAIMS_DIR "/run/paddock-uids"

typedef struct pd_uid_range {
    uid_t first;
    uid_t count;
    const char *setting; /* the key that sets `count`, for the error */
    uid_t cursor;        /* starts at 0; goes round, so that a uid rests before it is used again */
} pd_uid_range;

int pd_uid_claim(pd_uid_range *range, const char *folder, uid_t *uid, pd_error *err);
/* Does nothing unless `folder` has the claim. */
void pd_uid_release(uid_t uid, const char *folder);
/* Removes the claims that have lapsed. */
void pd_uids_sweep(void);
