/* An export of the audit log. A line such as "@2" stands for that line of a genuine one, since its
 * seal is signed anew for each run. An export that verifies must say just what the genuine one
 * does. */
#include "common/audit/lines.h"
#include "common/audit/verify.h"
#include "common/pki/pki.h"
#include "tests/fuzz/support/messages.h"

#define TENANT "tenant"
#define TIME "2027-01-15T08:00:00.000000Z"

enum { RECORDS = 2, LINES = RECORDS + 2 };

static struct {
    pd_audit_keys *keys;
    pd_buffer lines[LINES];
} genuine;

static void add_record(pd_audit_mark *end, pd_buffer *line)
{
    static const char event[] = "{\"action\":\"exec\",\"details\":{\"argv\":[\"\xc3\xa9\",7]}}";
    pd_auto(json_t) json_t *value = json_loads(event, 0, NULL);
    pd_autobuffer pd_buffer canonical = {0};
    pd_audit_canonicalize(value, &canonical);
    const pd_audit_hash digest = pd_audit_digest("00", &canonical);
    const pd_audit_link link = {++end->position, TIME, "command", "box", digest.text};
    end->hash = pd_audit_link_hash(&end->hash, &link);
    pd_audit_write_record(line, &link, end->hash.text, "00", event);
}

static void make_genuine(pd_arena *arena)
{
    pd_autofree char *pem = pd_pki_new_key(NULL);
    genuine.keys = pd_audit_keys_parse(pem, NULL);
    pd_audit_statement seal = {PD_AUDIT_SEAL, TENANT, TIME, pd_audit_origin(TENANT),
                               pd_audit_origin(TENANT)};
    pd_audit_write_heading(&genuine.lines[0], TENANT, &seal.start);
    for (size_t i = 1; i <= RECORDS; i++)
        add_record(&seal.end, &genuine.lines[i]);
    pd_audit_write_statement(&genuine.lines[LINES - 1], PD_AUDIT_SEAL,
                             pd_audit_sign(genuine.keys, &seal, arena, NULL));
}

static fuzz_bytes next_line(fuzz_bytes *rest, pd_arena *arena)
{
    const char *line = fuzz_line(rest, arena);
    if (line[0] == '@' && line[1] >= '0' && line[1] < '0' + LINES)
        return fuzz_view(&genuine.lines[line[1] - '0']);
    return (fuzz_bytes){(const uint8_t *)line, strlen(line)};
}

static void require_genuine(fuzz_bytes rest, pd_arena *arena)
{
    size_t count = 0;
    while (rest.length > 0) {
        pd_auto(json_t) json_t *given = fuzz_json(next_line(&rest, arena));
        if (!given)
            continue; /* it is blank */
        require(count < LINES);
        pd_auto(json_t) json_t *wanted = fuzz_json(fuzz_view(&genuine.lines[count++]));
        require(json_equal(given, wanted));
    }
    require(count == LINES);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    if (!genuine.keys)
        make_genuine(arena);
    pd_auto(pd_audit_verifier) pd_audit_verifier *verifier = pd_audit_verifier_new(genuine.keys);
    pd_error err = {0};
    for (fuzz_bytes rest = input; rest.length > 0;) {
        fuzz_bytes line = next_line(&rest, arena);
        if (pd_audit_verifier_feed(verifier, (const char *)line.data, line.length, &err) < 0)
            return fuzz_refused(&err);
    }
    pd_audit_summary summary;
    if (pd_audit_verifier_finish(verifier, &summary, &err) < 0)
        return fuzz_refused(&err);
    require_genuine(input, arena);
    return true;
}

FUZZ_PART("audit_export", fuzz_one)
