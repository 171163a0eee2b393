#include "common/token/volume_token.h"

#include "common/base/text.h"

bool pd_volume_token_well_formed(const char *text)
{
    const char *digits = text ? pd_text_after(text, PD_VOLUME_TOKEN_PREFIX) : NULL;
    return pd_is_hex(digits, PD_VOLUME_TOKEN_DIGITS);
}
