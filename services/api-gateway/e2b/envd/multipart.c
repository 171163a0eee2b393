#include "services/api-gateway/e2b/envd/multipart.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"

#define MAX_BOUNDARY 200
#define CRLF "\r\n"
#define BLANK " \t"

enum state {
    AT_START,
    IN_SKIPPED, /* the preamble, or a part that is no file */
    IN_FILE,
    AFTER_BOUNDARY,
    IN_EPILOGUE,
};

struct multipart {
    char *delimiter; /* CRLF, "--" and the boundary */
    enum state state;
    size_t skipped;
};

/* Reads a quoted string from after its opening quote. Browsers write a quote or a line break as
 * %XX, and leave other percent signs alone; other clients use backslashes. */
static const char *read_quoted(const char *at, pd_buffer *value)
{
    while (*at && *at != '"') {
        char c = *at++;
        if (c == '\\' && (*at == '\\' || *at == '"')) {
            c = *at++;
        } else if (c == '%' && (pd_text_after(at, "22") || pd_text_after(at, "0A") ||
                                pd_text_after(at, "0D"))) {
            c = (char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16);
            at += 2;
        }
        pd_buffer_append(value, &c, 1);
    }
    return at;
}

/* The parameter `name` of a header such as `form-data; name="file"`, or else an empty string. */
static char *parameter(const char *header, const char *name)
{
    for (const char *at = header; (at = strchr(at, ';'));) {
        const char *key = at + 1 + strspn(at + 1, BLANK);
        size_t key_length = strcspn(key, "=;" BLANK);
        at = key + key_length + strspn(key + key_length, "=" BLANK);
        pd_autobuffer pd_buffer value = {0};
        if (*at == '"')
            at = read_quoted(at + 1, &value);
        else
            pd_buffer_append(&value, at, strcspn(at, ";" BLANK));
        if (key_length == strlen(name) && strncasecmp(key, name, key_length) == 0)
            return pd_strdup(pd_buffer_text(&value));
    }
    return pd_strdup("");
}

struct multipart *multipart_new(const char *content_type, pd_error *err)
{
    pd_autofree char *boundary = parameter(content_type, "boundary");
    if (!*boundary || strlen(boundary) > MAX_BOUNDARY) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "Content-Type needs a boundary of 1 to %d characters", MAX_BOUNDARY);
        return NULL;
    }
    struct multipart *multipart = pd_new(struct multipart);
    multipart->delimiter = pd_format(CRLF "--%s", boundary);
    return multipart;
}

void multipart_free(struct multipart *multipart)
{
    if (multipart)
        free(multipart->delimiter);
    free(multipart);
}

/* Where `text` starts in `in`, or the length of `in`. */
static size_t find(const pd_buffer *in, const char *text)
{
    const uint8_t *found = in->length ? memmem(in->data, in->length, text, strlen(text)) : NULL;
    return found ? (size_t)(found - in->data) : in->length;
}

static bool starts_with(const pd_buffer *in, const char *text)
{
    return in->length >= strlen(text) && memcmp(in->data, text, strlen(text)) == 0;
}

/* How much of `in` is surely content, since no delimiter can start within it. */
static size_t content_length(const struct multipart *multipart, const pd_buffer *in)
{
    size_t found = find(in, multipart->delimiter);
    if (found < in->length)
        return found;
    return in->length - PD_MIN(in->length, strlen(multipart->delimiter) - 1);
}

static int skip(struct multipart *multipart, pd_buffer *in, size_t length, pd_error *err)
{
    pd_buffer_consume(in, length);
    multipart->skipped += length;
    if (multipart->skipped > MULTIPART_MAX_SKIPPED)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "more than %zu KiB of the form lie outside its parts named \"file\"",
                       MULTIPART_MAX_SKIPPED / PD_KIB);
    return 0;
}

static bool pass_delimiter(struct multipart *multipart, pd_buffer *in, const char *delimiter)
{
    if (!starts_with(in, delimiter))
        return false;
    pd_buffer_consume(in, strlen(delimiter));
    multipart->state = AFTER_BOUNDARY;
    return true;
}

/* The first boundary needs no line break before it. */
static void read_start(struct multipart *multipart, pd_buffer *in)
{
    const char *boundary = multipart->delimiter + strlen(CRLF);
    if (in->length >= strlen(boundary) && !pass_delimiter(multipart, in, boundary))
        multipart->state = IN_SKIPPED;
}

static int read_skipped(struct multipart *multipart, pd_buffer *in, pd_error *err)
{
    if (skip(multipart, in, content_length(multipart, in), err) < 0)
        return -1;
    pass_delimiter(multipart, in, multipart->delimiter);
    return 0;
}

static enum multipart_event read_file(struct multipart *multipart, pd_buffer *in, pd_buffer *value)
{
    if (pass_delimiter(multipart, in, multipart->delimiter))
        return MULTIPART_END;
    size_t length = content_length(multipart, in);
    pd_buffer_append(value, in->data, length);
    pd_buffer_consume(in, length);
    return length ? MULTIPART_DATA : MULTIPART_WAIT;
}

/* `head` is the rest of the boundary's line, and the part's headers. */
static bool is_file(const char *head, pd_buffer *filename)
{
    const char *line = strcasestr(head, CRLF "content-disposition:");
    if (!line)
        return false;
    line += strlen(CRLF);
    pd_autofree char *disposition = pd_strndup(line, strcspn(line, CRLF));
    pd_autofree char *name = parameter(disposition, "name");
    if (strcmp(name, "file") != 0)
        return false;
    pd_autofree char *found = parameter(disposition, "filename");
    pd_buffer_append_text(filename, found);
    return true;
}

static int read_head(struct multipart *multipart, pd_buffer *in, enum multipart_event *event,
                     pd_buffer *value, pd_error *err)
{
    if (starts_with(in, "--")) {
        multipart->state = IN_EPILOGUE;
        return 0;
    }
    size_t length = find(in, CRLF CRLF);
    if (length > MULTIPART_MAX_HEAD)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a part's headers are larger than %zu KiB",
                       MULTIPART_MAX_HEAD / PD_KIB);
    if (length == in->length)
        return 0;
    pd_autofree char *head = pd_strndup(in->data, length);
    if (strlen(head) < length || (length > 0 && !pd_text_after(head + strspn(head, BLANK), CRLF)))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a part's boundary or headers are malformed");
    length += strlen(CRLF CRLF);
    multipart->state = is_file(head, value) ? IN_FILE : IN_SKIPPED;
    if (multipart->state == IN_SKIPPED)
        return skip(multipart, in, length, err);
    pd_buffer_consume(in, length);
    *event = MULTIPART_BEGIN;
    return 0;
}

static int step(struct multipart *multipart, pd_buffer *in, enum multipart_event *event,
                pd_buffer *value, pd_error *err)
{
    switch (multipart->state) {
    case AT_START:
        read_start(multipart, in);
        return 0;
    case IN_SKIPPED:
        return read_skipped(multipart, in, err);
    case IN_FILE:
        *event = read_file(multipart, in, value);
        return 0;
    case AFTER_BOUNDARY:
        return read_head(multipart, in, event, value, err);
    case IN_EPILOGUE:
        break;
    }
    return skip(multipart, in, in->length, err);
}

int multipart_next(struct multipart *multipart, pd_buffer *in, enum multipart_event *event,
                   pd_buffer *value, pd_error *err)
{
    *event = MULTIPART_WAIT;
    enum state before;
    do {
        before = multipart->state;
        if (step(multipart, in, event, value, err) < 0)
            return -1;
    } while (*event == MULTIPART_WAIT && multipart->state != before);
    return 0;
}

int multipart_check_end(const struct multipart *multipart, pd_error *err)
{
    if (multipart->state != IN_EPILOGUE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the form ends before its closing boundary");
    return 0;
}
