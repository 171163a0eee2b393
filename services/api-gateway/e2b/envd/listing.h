/* envd's ListDir. Its one response has no size limit, so it is written as the entries arrive. */
#pragma once

#include "services/api-gateway/e2b/call.h"

int e2b_list_directory(struct e2b_call *call, pd_error *err);
