#include "services/api-gateway/ports/secrecy.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

#include "common/json/forms.h"
#include "common/token/api_key.h"
#include "common/token/upload_token.h"
#include "common/token/volume_token.h"
#include "services/api-gateway/dispatch/port_token.h"

#define HEX "0123456789abcdef"
#define SIGNATURE_DIGITS (2 * (size_t)crypto_auth_hmacsha256_BYTES)

static const struct form {
    const char *prefix;
    const char *alphabet;
    size_t least;
} forms[] = {
    {PD_API_KEY_PREFIX, HEX, PD_API_KEY_SIZE - sizeof PD_API_KEY_PREFIX},
    {PD_VOLUME_TOKEN_PREFIX, HEX, PD_VOLUME_TOKEN_DIGITS},
    {PORT_TOKEN_PREFIX, HEX "_", SIGNATURE_DIGITS},
    {PD_UPLOAD_TOKEN_PREFIX, HEX "ghijklmnopqrstuvwxyz-_", SIGNATURE_DIGITS},
};

static bool holds_form(const char *text, const struct form *form)
{
    while ((text = strstr(text, form->prefix))) {
        text += strlen(form->prefix);
        if (strspn(text, form->alphabet) >= form->least)
            return true;
    }
    return false;
}

/* A stranger chooses the text, so no comparison may take longer for a better guess. The token ends
 * a run of digits, which those of an escape such as %20 may start. */
static bool holds_token(const char *text, const char *token)
{
    size_t length = strlen(token);
    while (length > 0 && *(text += strcspn(text, HEX))) {
        size_t run = strspn(text, HEX);
        text += run;
        if (run >= length && sodium_memcmp(text - length, token, length) == 0)
            return true;
    }
    return false;
}

static bool holds_in_clear(const char *text, const char *access_token)
{
    for (size_t i = 0; i < PD_COUNT(forms); i++)
        if (holds_form(text, &forms[i]))
            return true;
    return holds_token(text, access_token);
}

bool holds_credential(const char *text, const char *access_token)
{
    static const char scheme[] = "Basic ";
    pd_autoarena pd_arena arena = {0};
    ProtobufCBinaryData login;
    if (strncasecmp(text, scheme, strlen(scheme)) == 0 &&
        pd_base64_decode(text + strlen(scheme), &arena, &login, NULL) == 0)
        text = (const char *)login.data;
    return holds_in_clear(text, access_token);
}
