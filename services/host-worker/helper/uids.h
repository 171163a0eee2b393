/* Gives each VM a uid that no other VM of the machine has, whichever host it belongs to.
 * A claim is a link from the uid to the VM's folder, and lapses when that folder goes. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

#define UID_CLAIMS_DIR "/run/paddock-vm-uids"

typedef struct uid_range {
    uid_t first;
    uid_t count;
    uid_t cursor; /* starts at 0; goes round, so that a uid rests before it is used again */
} uid_range;

int uid_claim(uid_range *range, const char *folder, uid_t *uid, pd_error *err);
/* Does nothing unless `folder` has the claim. */
void uid_release(uid_t uid, const char *folder);
/* Removes the claims that have lapsed. */
void uids_sweep(void);
