/* Where the api-gateway shows a tenant's issuer of identity tokens: the path, the tenant's id, and
 * one of the two documents. */
#pragma once

#define PD_ISSUER_PATH "/identity/"
#define PD_ISSUER_DISCOVERY "/.well-known/openid-configuration"
#define PD_ISSUER_JWKS "/jwks.json"
