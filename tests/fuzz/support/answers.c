#include "tests/fuzz/support/answers.h"

#include <stdlib.h>

#include "common/web/fetch.h"

static fuzz_bytes answers;
/* Of the answer that is being read. */
static const char *content_type, *other_header;

void fuzz_answer_with(fuzz_bytes input)
{
    answers = input;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker gives these names */
__typeof__(pd_curl_header) __wrap_pd_curl_header;
__typeof__(pd_fetch) __wrap_pd_fetch;

const char *__wrap_pd_curl_header(CURL *handle, const char *name, pd_arena *arena)
{
    (void)handle;
    const char *value = strcmp(name, "content-type") == 0 ? content_type : other_header;
    return *value ? pd_arena_strdup(arena, value) : NULL;
}

static int deliver(const pd_fetch_request *request, const pd_fetch_reply *reply, fuzz_bytes body,
                   pd_error *err)
{
    if (request->head && request->head(request->user, reply, err) < 0)
        return -1;
    while (request->sink && body.length > 0) {
        fuzz_bytes piece = fuzz_piece(&body, false);
        if (request->sink(request->user, piece.data, piece.length, err) < 0)
            return -1;
    }
    return 0;
}

int __wrap_pd_fetch(pd_web *web, const pd_fetch_request *request, pd_fetch_reply *reply,
                    pd_error *err)
{
    (void)web;
    *reply = (pd_fetch_reply){.sent = answers.length > 0};
    if (!reply->sent)
        return pd_fail(err, PD_UNAVAILABLE, "the input has no more answers");
    pd_autoarena pd_arena arena = {0};
    fuzz_bytes answer = fuzz_part(&answers);
    reply->status = (long)(strtoul(fuzz_line(&answer, &arena), NULL, 10) % 1000);
    const char *outer[] = {content_type, other_header}; /* a sink may fetch too */
    content_type = fuzz_line(&answer, &arena);
    other_header = fuzz_line(&answer, &arena);
    int result = deliver(request, reply, answer, err);
    content_type = outer[0];
    other_header = outer[1];
    return result;
}
/* NOLINTEND(bugprone-reserved-identifier) */
