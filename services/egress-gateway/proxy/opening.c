#include "services/egress-gateway/proxy/opening.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/buffer.h"
#include "services/egress-gateway/base/address.h"
#include "services/egress-gateway/proxy/reader.h"

enum { TLS_HANDSHAKE = 22, TLS_MAJOR = 3, TLS_CLIENT_HELLO = 1, TLS_MAX_RECORD = 16384 };
enum { EXTENSION_SERVER_NAME = 0, EXTENSION_ALPN = 16, HELLO_VERSION_AND_RANDOM = 34 };

typedef enum progress { NEEDS_MORE, READ, UNREADABLE, DIFFERENT } progress;

static bool starts_with(reader text, const char *prefix)
{
    return text.left >= strlen(prefix) &&
           strncasecmp((const char *)text.data, prefix, strlen(prefix)) == 0;
}

static bool take_name(reader text, char name[PD_HOST_SIZE])
{
    if (pd_host_from_wire(text.data, text.left, name))
        return true;
    name[0] = '\0';
    char quad[INET_ADDRSTRLEN] = "";
    uint32_t address;
    if (text.left >= sizeof quad || memchr(text.data, '\0', text.left))
        return false;
    memcpy(quad, text.data, text.left);
    return address_parse(quad, &address);
}

/* Exactly one, since servers differ on which of several counts. */
static bool read_server_name(reader extension, opening *found)
{
    reader list = read_vector(&extension, 2);
    uint32_t type = read_number(&list, 1);
    reader name = read_vector(&list, 2);
    return !name.overrun && type == 0 && !list.left && !extension.left &&
           take_name(name, found->name);
}

static bool offers_http(reader extension)
{
    for (reader list = read_vector(&extension, 2); list.left > 0;) {
        reader protocol = read_vector(&list, 1);
        if (starts_with(protocol, "http/1.") || (protocol.left == 2 && starts_with(protocol, "h2")))
            return true;
    }
    return false;
}

static progress read_hello(reader hello, opening *found)
{
    read_bytes(&hello, HELLO_VERSION_AND_RANDOM);
    read_vector(&hello, 1); /* the session */
    read_vector(&hello, 2); /* cipher suites */
    read_vector(&hello, 1); /* compression methods */
    reader extensions = hello.left ? read_vector(&hello, 2) : hello;
    bool named = false;
    while (extensions.left > 0) {
        uint32_t type = read_number(&extensions, 2);
        reader extension = read_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && (named || !read_server_name(extension, found)))
            return UNREADABLE;
        named |= type == EXTENSION_SERVER_NAME;
        if (type == EXTENSION_ALPN)
            found->foreign = !offers_http(extension);
    }
    return extensions.overrun || hello.left ? UNREADABLE : READ;
}

/* The message may be spread over any number of records. */
static progress read_tls(reader wire, opening *found)
{
    if (wire.left > 1 && wire.data[1] != TLS_MAJOR)
        return DIFFERENT;
    pd_autobuffer pd_buffer gathered = {0};
    for (;;) {
        uint32_t type = read_number(&wire, 1);
        uint32_t major = read_number(&wire, 2) >> 8;
        uint32_t size = read_number(&wire, 2);
        if (wire.overrun)
            return NEEDS_MORE;
        if (type != TLS_HANDSHAKE || major != TLS_MAJOR || size == 0 || size > TLS_MAX_RECORD)
            return UNREADABLE;
        reader fragment = read_bytes(&wire, size);
        if (fragment.overrun)
            return NEEDS_MORE;
        pd_buffer_append(&gathered, fragment.data, fragment.left);
        reader message = {gathered.data, gathered.length};
        if (read_number(&message, 1) != TLS_CLIENT_HELLO)
            return UNREADABLE;
        reader hello = read_vector(&message, 3);
        if (!hello.overrun)
            return message.left ? UNREADABLE : read_hello(hello, found);
    }
}

/* Takes what comes before the first of `stops`, or all. */
static reader read_until(reader *text, const char *stops)
{
    size_t length = 0;
    while (length < text->left && !(text->data[length] && strchr(stops, text->data[length])))
        length++;
    return read_bytes(text, length);
}

/* Overrun if the line has no end yet. */
static reader read_line(reader *text)
{
    const uint8_t *end = memchr(text->data, '\n', text->left);
    reader line = read_bytes(text, end ? (size_t)(end - text->data) + 1 : SIZE_MAX);
    while (line.left > 0 && isspace(line.data[line.left - 1]))
        line.left--;
    return line;
}

static bool read_authority(reader text, char name[PD_HOST_SIZE])
{
    while (text.left > 0 && isblank(text.data[0]))
        read_bytes(&text, 1);
    reader host = read_until(&text, ":");
    for (size_t i = 1; i < text.left; i++)
        if (!isdigit(text.data[i]))
            return false;
    return take_name(host, name);
}

/* Only these are waited for, or a protocol whose first message has no line end would hang. */
static bool could_begin_request(reader text)
{
    static const char *const methods[] = {"GET ",     "HEAD ",  "POST ",  "PUT ",     "DELETE ",
                                          "OPTIONS ", "PATCH ", "TRACE ", "CONNECT ", "PRI "};
    for (size_t i = 0; i < PD_COUNT(methods); i++)
        if (memcmp(text.data, methods[i], PD_MIN(text.left, strlen(methods[i]))) == 0)
            return true;
    return false;
}

/* A target with a name of its own overrides Host at the server, so the two must agree. */
static bool target_agrees(reader request_line, const char *host)
{
    read_until(&request_line, " ");
    read_bytes(&request_line, 1);
    reader target = read_until(&request_line, " ");
    if (starts_with(target, "/") || starts_with(target, "*"))
        return true;
    read_bytes(&target, starts_with(target, "http://") ? 7 : starts_with(target, "https://") * 8U);
    char name[PD_HOST_SIZE];
    return read_authority(read_until(&target, "/?"), name) && strcmp(name, host) == 0;
}

static progress read_headers(reader text, opening *found)
{
    bool named = false;
    for (reader line; (line = read_line(&text)).left > 0;) {
        if (isblank(line.data[0]) || starts_with(line, "host ") || starts_with(line, "host\t"))
            return UNREADABLE;
        if (!starts_with(line, "host:"))
            continue;
        read_bytes(&line, strlen("host:"));
        if (named || !read_authority(line, found->name))
            return UNREADABLE;
        named = true;
    }
    return text.overrun ? NEEDS_MORE : READ;
}

static progress read_http(reader text, opening *found)
{
    static const size_t version_size = sizeof " HTTP/1.1" - 1;
    while (text.left > 0 && (text.data[0] == '\r' || text.data[0] == '\n'))
        read_bytes(&text, 1);
    if (text.left == 0)
        return DIFFERENT;
    bool possible = could_begin_request(text);
    reader line = read_line(&text);
    if (line.overrun)
        return possible ? NEEDS_MORE : DIFFERENT;
    if (line.left <= version_size ||
        !starts_with((reader){line.data + line.left - version_size, version_size}, " HTTP/"))
        return DIFFERENT;
    progress headers = read_headers(text, found);
    return headers == READ && !target_agrees(line, found->name) ? UNREADABLE : headers;
}

bool opening_read(const uint8_t *data, size_t length, bool last, opening *found)
{
    *found = (opening){.kind = OPENING_SILENT};
    if (length == 0)
        return last;
    reader bytes = {data, PD_MIN(length, OPENING_MAX_SIZE)};
    opening seen = {.kind = data[0] == TLS_HANDSHAKE ? OPENING_TLS : OPENING_HTTP};
    progress result = seen.kind == OPENING_TLS ? read_tls(bytes, &seen) : read_http(bytes, &seen);
    if (result == NEEDS_MORE && !last && length < OPENING_MAX_SIZE)
        return false;
    if (result == DIFFERENT)
        found->kind = OPENING_OTHER;
    else
        *found = result == READ ? seen : (opening){.kind = seen.kind, .unreadable = true};
    return true;
}
