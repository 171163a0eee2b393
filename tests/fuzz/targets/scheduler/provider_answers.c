/* An identity provider's answers while a browser signs in, as answers.h lays them out: its
 * configuration, that once more, and the tokens for a code. Browsers are sent only under TLS. */
#include "common/base/log.h"
#include "services/scheduler/sign_in/code_flow.h"
#include "tests/fuzz/support/answers.h"
#include "tests/fuzz/support/messages.h"

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    pd_log_setup("fuzz", PD_LOG_ERROR, PD_LOG_TEXT);
    fuzz_answer_with(input);
    static const char text[] =
        "{\"name\":\"p\",\"issuer\":\"https://id.test\",\"console\":{\"clientId\":\"c\"}}";
    Paddock__V1__Provider *provider =
        fuzz_message(&paddock__v1__provider__descriptor,
                     (fuzz_bytes){(const uint8_t *)text, strlen(text)}, arena);
    pd_error err = {0};
    if (code_flow_discover(NULL, provider, arena, &err) < 0)
        return fuzz_refused(&err);
    const char *endpoint = provider->console->authorization_endpoint;
    require(pd_text_after(endpoint, "https:") && fuzz_is_one_line(endpoint));
    const Paddock__V1__RedeemCodeRequest request = PADDOCK__V1__REDEEM_CODE_REQUEST__INIT;
    const char *token = code_flow_redeem(NULL, provider, &request, arena, &err);
    if (!token)
        return fuzz_refused(&err);
    require(pd_utf8_valid(token, strlen(token)));
    return true;
}

FUZZ_PART("provider_answers", fuzz_one)
