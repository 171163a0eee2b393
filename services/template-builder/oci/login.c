#include "services/template-builder/oci/login.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"
#include "common/json/forms.h"
#include "common/json/json.h"

enum { MAX_TOKEN = 32 * PD_KIB };

static const char *take_value(const char **at, pd_arena *arena)
{
    pd_autobuffer pd_buffer value = {0};
    bool quoted = **at == '"';
    const char *next = *at + quoted;
    for (; *next && !strchr(quoted ? "\"" : ", \t", *next); next++) {
        next += quoted && next[0] == '\\' && next[1];
        pd_buffer_append(&value, next, 1);
    }
    *at = next + (quoted && *next);
    return pd_arena_strdup(arena, pd_buffer_text(&value));
}

/* A word before '=' is a parameter of the last scheme, and any other word is a scheme. */
login_challenge login_read_challenge(const char *text, pd_arena *arena)
{
    login_challenge found = {0};
    bool in_bearer = false;
    for (const char *at = text ? text : ""; *(at += strspn(at, ", \t"));) {
        const char *word = pd_arena_copy(arena, at, strcspn(at, "=, \t"));
        at += strlen(word);
        at += strspn(at, " \t");
        if (*at != '=') {
            in_bearer = !found.bearer && strcasecmp(word, "bearer") == 0;
            found.bearer |= in_bearer;
            found.basic |= strcasecmp(word, "basic") == 0;
            continue;
        }
        at += 1 + strspn(at + 1, " \t");
        const char *value = take_value(&at, arena);
        if (in_bearer && strcasecmp(word, "realm") == 0)
            found.realm = value;
        if (in_bearer && strcasecmp(word, "service") == 0)
            found.service = value;
    }
    return found;
}

int login_refused(const login *who, const char *host, pd_error *err)
{
    if (!who->username)
        return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_IMAGE_LOGIN_REFUSED,
                              "%s wants a login; give a username and a password", host);
    return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_IMAGE_LOGIN_REFUSED,
                          "%s refused the login of '%.100s' for this image", host, who->username);
}

static const char *basic_of(const login *who, pd_arena *arena)
{
    if (!who->username)
        return NULL;
    const char *pair =
        pd_arena_format(arena, "%s:%s", who->username, who->password ? who->password : "");
    char *encoded = pd_base64_encode(pair, strlen(pair));
    const char *value = pd_arena_format(arena, "Basic %s", encoded);
    explicit_bzero(encoded, strlen(encoded));
    free(encoded);
    return value;
}

/* The scope is ours to say: a registry that named it could get a token for any other's images. */
static bool token_url(const login *who, const login_challenge *challenge, pd_arena *arena,
                      pd_web_url *url)
{
    if (!challenge->realm)
        return false;
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "%s%cscope=", challenge->realm,
                     strchr(challenge->realm, '?') ? '&' : '?');
    pd_url_encode(&text, pd_arena_format(arena, "repository:%s:pull", who->repository), "-._");
    if (challenge->service) {
        pd_buffer_append_text(&text, "&service=");
        pd_url_encode(&text, challenge->service, "-._");
    }
    return pd_web_url_parse(pd_buffer_text(&text), NULL, arena, url);
}

/* NULL unless it is safe in a header. */
static const char *bearer_of(const pd_buffer *body, pd_arena *arena)
{
    pd_auto(json_t) json_t *answer = NULL;
    if (pd_json_parse(body->data, body->length, &answer, NULL) < 0)
        return NULL;
    const char *token = json_string_value(json_object_get(answer, "token"));
    if (pd_text_empty(token))
        token = json_string_value(json_object_get(answer, "access_token"));
    if (pd_text_empty(token) || strlen(token) > MAX_TOKEN)
        return NULL;
    for (const char *at = token; *at; at++)
        if (!isgraph((unsigned char)*at))
            return NULL;
    return pd_arena_format(arena, "Bearer %s", token);
}

static int buy_token(const login *who, web *client, const login_challenge *challenge,
                     pd_arena *arena, const char **bearer, pd_error *err)
{
    pd_autobuffer pd_buffer body = {0};
    web_request request = {.authorization = basic_of(who, arena), web_collect, &body};
    if (!token_url(who, challenge, arena, &request.url))
        return pd_fail(err, PD_FAILED_PRECONDITION, "the registry names no token service's URL");
    web_reply reply;
    if (web_get(client, &request, arena, &reply, err) < 0)
        return pd_wrap(err, "the registry's token service");
    if (reply.status == 401 || reply.status == 403)
        return login_refused(who, reply.host, err);
    if (reply.status != 200 || !(*bearer = bearer_of(&body, arena)))
        return pd_fail(
            err, web_status_is_passing(reply.status) ? PD_UNAVAILABLE : PD_FAILED_PRECONDITION,
            "the token service at %s answered %ld, without a token", reply.host, reply.status);
    return 0;
}

const char *login_answer(const login *who, web *client, const web_reply *refusal, pd_arena *arena,
                         pd_error *err)
{
    login_challenge challenge = login_read_challenge(refusal->challenges, arena);
    const char *answer = NULL;
    if (challenge.bearer)
        buy_token(who, client, &challenge, arena, &answer, err);
    else if (!challenge.basic)
        pd_error_set(err, PD_FAILED_PRECONDITION, PD_REASON_IMAGE_LOGIN_REFUSED,
                     "%s wants a login that is neither Basic nor Bearer", refusal->host);
    else if (!(answer = basic_of(who, arena)))
        login_refused(who, refusal->host, err);
    return answer;
}
