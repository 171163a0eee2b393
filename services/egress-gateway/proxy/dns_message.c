#include "services/egress-gateway/proxy/dns_message.h"

#include <ctype.h>
#include <string.h>

#include "services/egress-gateway/proxy/reader.h"

enum {
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x0200,
    FLAG_WANTS_RECURSION = 0x0100,
    FLAG_HAS_RECURSION = 0x0080,
};
enum { COUNTS_SIZE = 6, POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ, A_RECORD_SIZE = 16 };

/* The only name so far cannot be compressed, so a pointer counts as a label that is too long. */
static bool read_name(reader *message, char name[PD_HOST_SIZE])
{
    char text[NS_MAXCDNAME];
    size_t length = 0;
    bool plain = true;
    for (reader label; (label = read_vector(message, 1)).left > 0;) {
        if (label.left > NS_MAXLABEL || length + label.left + 1 >= sizeof text)
            return false;
        plain &= !memchr(label.data, '.', label.left);
        memcpy(text + length, label.data, label.left);
        length += label.left;
        text[length++] = '.';
    }
    if (!plain || length == 0 || !pd_host_from_wire(text, length, name))
        name[0] = '\0';
    return !message->overrun;
}

int dns_query_parse(const uint8_t *message, size_t length, dns_query *query)
{
    reader rest = {message, length};
    *query = (dns_query){.id = (uint16_t)read_number(&rest, 2)};
    query->flags = (uint16_t)read_number(&rest, 2);
    uint32_t questions = read_number(&rest, 2);
    read_bytes(&rest, COUNTS_SIZE);
    if (rest.overrun || (query->flags & FLAG_REPLY))
        return DNS_IGNORE;
    if (query->flags & FLAG_OPCODE)
        return ns_r_notimpl;
    if (questions != 1 || !read_name(&rest, query->name) || rest.left < NS_QFIXEDSZ)
        return ns_r_formerr;
    query->type = (uint16_t)read_number(&rest, 2);
    uint32_t class = read_number(&rest, 2);
    query->question_size = length - NS_HFIXEDSZ - rest.left;
    memcpy(query->question, message + NS_HFIXEDSZ, query->question_size);
    bool is_meta = query->type == ns_t_opt || (query->type >= ns_t_tkey && query->type <= ns_t_any);
    return class == ns_c_in && !is_meta ? ns_r_noerror : ns_r_notimpl;
}

static void put(pd_buffer *out, uint32_t number, size_t width)
{
    while (width-- > 0)
        pd_buffer_append(out, &(uint8_t){(uint8_t)(number >> 8 * width)}, 1);
}

static void write_start(const dns_query *query, int flags, const uint8_t counts[COUNTS_SIZE],
                        pd_buffer *out)
{
    int echoed = query->flags & (FLAG_OPCODE | FLAG_WANTS_RECURSION);
    put(out, query->id, 2);
    put(out, (uint32_t)(FLAG_REPLY | FLAG_HAS_RECURSION | echoed | flags), 2);
    put(out, query->question_size > 0, 2);
    pd_buffer_append(out, counts, COUNTS_SIZE);
    pd_buffer_append(out, query->question, query->question_size);
}

void dns_reply_write(const dns_query *query, int code, const uint32_t *addresses, size_t count,
                     uint32_t ttl, size_t limit, pd_buffer *out)
{
    size_t room = (limit - NS_HFIXEDSZ - query->question_size) / A_RECORD_SIZE;
    count = PD_MIN(count, PD_MIN(room, (size_t)UINT8_MAX));
    write_start(query, code, (uint8_t[COUNTS_SIZE]){0, (uint8_t)count}, out);
    for (size_t i = 0; i < count; i++) {
        put(out, POINTER_TO_QUESTION, 2);
        put(out, ns_t_a, 2);
        put(out, ns_c_in, 2);
        put(out, ttl, 4);
        put(out, NS_INADDRSZ, 2);
        put(out, addresses[i], NS_INADDRSZ);
    }
}

static bool has_question(const dns_query *query, const uint8_t *reply, size_t length)
{
    bool same = length >= NS_HFIXEDSZ + query->question_size;
    for (size_t i = 0; same && i < query->question_size; i++)
        same = tolower(reply[NS_HFIXEDSZ + i]) == tolower(query->question[i]);
    return same;
}

/* The question keeps its size, so the pointers in the records stay right. */
void dns_reply_pass_on(const dns_query *query, const uint8_t *reply, size_t length, size_t limit,
                       pd_buffer *out)
{
    size_t start = NS_HFIXEDSZ + query->question_size;
    if (!has_question(query, reply, length)) {
        write_start(query, ns_r_servfail, (uint8_t[COUNTS_SIZE]){0}, out);
    } else if (length > limit) {
        write_start(query, FLAG_TRUNCATED, (uint8_t[COUNTS_SIZE]){0}, out);
    } else {
        write_start(query, ns_r_noerror, reply + NS_HFIXEDSZ - COUNTS_SIZE, out);
        pd_buffer_append(out, reply + start, length - start);
    }
}
