/* Puts the interception CA wherever an image's programs look for CAs, and wherever its tools build
 * those places from. */
#pragma once

#include "common/base/error.h"
#include "services/guest-agent/call/messages.h"

/* Takes out the CA that it installed last. After a failure it still does the rest, and reports the
 * first. It blocks on the disk. */
int trust_install(const InstallTrustRequest *kit, pd_error *err);

/* Whether the files that trust_variables name are there. */
bool trust_is_installed(void);
