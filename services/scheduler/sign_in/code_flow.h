/* The scheduler's part in a browser's authorization code flow. Both calls block. */
#pragma once

#include "common/web/web.h"
#include "paddock/v1/identity.pb-c.h"

/* Fills in the `authorization_endpoint` of the provider's `console`. */
int code_flow_discover(pd_web *web, Paddock__V1__Provider *provider, pd_arena *arena,
                       pd_error *err);

/* Trades a code for an ID token, in `arena`. Its errors may be shown to anyone. */
char *code_flow_redeem(pd_web *web, const Paddock__V1__Provider *provider,
                       const Paddock__V1__RedeemCodeRequest *request, pd_arena *arena,
                       pd_error *err);
