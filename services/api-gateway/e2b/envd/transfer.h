/* envd's /files: downloads and uploads, by access token or by signed URL. */
#pragma once

#include "services/api-gateway/e2b/call.h"

int e2b_transfer(struct e2b_call *call, pd_error *err);
