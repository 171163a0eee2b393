/* A call of envd's: its path on a line, the client's request, and after each "%%" a response of the
 * guest's. Both are hostile, and what either becomes must be fit to send. */
#include "services/api-gateway/e2b/envd/rpc.h"
#include "tests/fuzz/support/messages.h"
#include "tests/fuzz/support/wire.h"

static bool pass_request(const struct e2b_rpc *rpc, struct e2b_translation *translation,
                         fuzz_bytes bytes)
{
    const void *request = fuzz_message(rpc->request, bytes, translation->arena);
    void *native = pd_message_new(translation->arena, rpc->native->request);
    pd_error err = {0};
    if (!request)
        return false;
    if (rpc->translate_request(translation, request, native, &err) < 0)
        return fuzz_refused(&err);
    fuzz_require_sendable(native);
    /* The gateway has authorized this sandbox and no other. */
    require(pd_text_equal(pd_message_string(native, "sandbox_id"), translation->sandbox_id));
    translation->requested = true;
    return true;
}

static bool pass_responses(const struct e2b_rpc *rpc, struct e2b_translation *translation,
                           pd_stream *client, fuzz_bytes rest)
{
    while (rpc->translate_response && rest.length > 0) {
        const void *native =
            fuzz_message(rpc->native->response, fuzz_part(&rest), translation->arena);
        pd_error err = {0};
        if (!native)
            return false;
        if (rpc->translate_response(translation, native, &err) < 0)
            return fuzz_refused(&err);
        translation->responded = true;
        pd_autobuffer pd_buffer sent = {0};
        while (pd_stream_receive_bytes(client, &sent) == PD_STREAM_MESSAGE)
            require(pd_message_check(rpc->response, sent.data, sent.length, NULL) == 0);
    }
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const struct e2b_rpc *rpc = e2b_rpc_find(fuzz_line(&input, arena));
    if (!rpc)
        return false;
    struct e2b_translation translation = {"box", "user", 1000, arena};
    pd_stream *client;
    pd_stream_pair(fuzz_loop(), &client, &translation.client);
    bool taken = pass_request(rpc, &translation, fuzz_part(&input)) &&
                 pass_responses(rpc, &translation, client, input);
    pd_stream_close(client, NULL);
    pd_stream_close(translation.client, NULL);
    return taken;
}

FUZZ_PART("e2b_envd", fuzz_one)
