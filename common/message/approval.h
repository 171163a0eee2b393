/* What the governor and the holders of requests agree on. */
#pragma once

#include "common/base/memory.h"
#include "paddock/v1/approvals.pb-c.h"

#define PD_APPROVAL(name) PADDOCK__V1__APPROVAL_STATE__APPROVAL_STATE_##name

#define PD_HOLD_TOKEN_SIZE 16
#define PD_HELD_PIECE_SIZE (256 * PD_KIB)
#define PD_MAX_HELD_BODY (256 * PD_MIB)
/* Open at once. */
#define PD_MAX_SANDBOX_HOLDS 32
