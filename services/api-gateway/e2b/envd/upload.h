/* Writes the files of a POST to /files, one after the other, as the body arrives. */
#pragma once

#include "services/api-gateway/e2b/call.h"

int e2b_upload(struct e2b_call *call, pd_error *err);
