#include "services/guest-agent/egress/variables.h"

#include <string.h>

#include "services/guest-agent/egress/layout.h"

#define JAVA_OPTIONS "JAVA_TOOL_OPTIONS"
#define JAVA_TRUSTSTORE "-Djavax.net.ssl.trustStore="

const struct trust_variable trust_variables[] = {
    {"SSL_CERT_FILE", OWN_BUNDLE},      /* OpenSSL, Go, uv and httpx */
    {"REQUESTS_CA_BUNDLE", OWN_BUNDLE}, /* pip and conda too */
    {"CURL_CA_BUNDLE", OWN_BUNDLE},
    {"GIT_SSL_CAINFO", OWN_BUNDLE},
    {"AWS_CA_BUNDLE", OWN_BUNDLE},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", OWN_BUNDLE},
    {"NODE_EXTRA_CA_CERTS", OWN_AUTHORITY},
    {JAVA_OPTIONS, JAVA_TRUSTSTORE OWN_TRUSTSTORE},
    {0},
};

const char *trust_variable_merge(const char *name, const char *value, pd_arena *arena)
{
    if (strcmp(name, JAVA_OPTIONS) != 0 || !value[0] || strstr(value, JAVA_TRUSTSTORE))
        return value;
    return pd_arena_format(arena, JAVA_TRUSTSTORE OWN_TRUSTSTORE " %s", value);
}
