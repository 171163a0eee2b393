/* The XML in which S3 answers, and the file with its access key. */
#include "common/blob/s3/credentials.h"
#include "common/blob/s3/documents.h"
#include "tests/fuzz/support/fuzz.h"

static bool listing(fuzz_bytes input, pd_arena *arena)
{
    pd_autobuffer pd_buffer body = fuzz_buffer(input);
    pd_s3_listing page;
    pd_error err = {0};
    if (pd_s3_parse_listing(&body, arena, &page, &err) < 0)
        return fuzz_refused(&err);
    require(page.count <= input.length / strlen("<Contents/>"));
    for (size_t i = 0; i < page.count; i++)
        require(pd_utf8_valid(page.objects[i].key, strlen(page.objects[i].key)));
    require(!page.next_token || *page.next_token); /* or the listing would start again */
    return true;
}

static bool fault(fuzz_bytes input, pd_arena *arena)
{
    pd_autobuffer pd_buffer body = fuzz_buffer(input);
    pd_s3_fault found = pd_s3_parse_fault(&body, arena);
    require(pd_utf8_valid(found.code, strlen(found.code)) &&
            pd_utf8_valid(found.message, strlen(found.message)));
    return *found.code;
}

/* The id and the token go into headers. */
static bool credentials(fuzz_bytes input, pd_arena *arena)
{
    pd_autoclose int file = fuzz_file(input);
    pd_s3_credentials key = {0};
    pd_error err = {0};
    if (pd_s3_credentials_read(fuzz_path(file, arena), arena, &key, &err) < 0)
        return fuzz_refused(&err);
    require(*key.key_id && *key.secret && !strpbrk(key.key_id, "\r\n"));
    require(!key.session_token || !strpbrk(key.session_token, "\r\n"));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"listing", listing}, {"fault", fault}, {"credentials", credentials}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("s3", fuzz_one)
