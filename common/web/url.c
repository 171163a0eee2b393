#include "common/web/url.h"

#include <curl/curl.h>

#include "common/base/text.h"

PD_DEFINE_CLEANUP(CURLU, curl_url_cleanup)

static char *url_part(CURLU *url, CURLUPart part, unsigned flags, pd_arena *arena)
{
    char *value;
    if (curl_url_get(url, part, &value, flags) != CURLUE_OK)
        return NULL;
    char *copy = pd_arena_strdup(arena, value);
    curl_free(value);
    return copy;
}

bool pd_web_url_parse(const char *text, const pd_web_url *base, pd_arena *arena, pd_web_url *parsed)
{
    pd_auto(CURLU) CURLU *url = curl_url();
    pd_assert(url);
    if ((base && curl_url_set(url, CURLUPART_URL, base->text, 0) != CURLUE_OK) ||
        curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return false;
    const char *scheme = url_part(url, CURLUPART_SCHEME, 0, arena);
    const char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT, arena);
    char *host = url_part(url, CURLUPART_HOST, 0, arena);
    bool secure = pd_text_equal(scheme, "https");
    uint64_t number;
    if ((!secure && !pd_text_equal(scheme, "http")) || !host || !port ||
        pd_parse_unsigned(port, UINT16_MAX, &number, NULL) < 0)
        return false;
    pd_text_lower(host);
    *parsed = (pd_web_url){
        .origin = pd_arena_format(arena, "%s://%s:%s", scheme, host, port),
        .host = host,
        .path = url_part(url, CURLUPART_PATH, 0, arena),
        .port = (uint16_t)number,
        .secure = secure,
        .username = url_part(url, CURLUPART_USER, CURLU_URLDECODE, arena),
        .password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE, arena),
    };
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    parsed->text = url_part(url, CURLUPART_URL, 0, arena);
    return parsed->text && parsed->path;
}
