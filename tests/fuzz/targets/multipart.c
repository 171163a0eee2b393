/* An upload: a line with its Content-Type, one with its Content-Encoding, and its body. The files
 * must not depend on where the body was cut. */
#include "services/api-gateway/e2b/envd/upload_body.h"
#include "tests/fuzz/support/wire.h"

struct reading {
    struct upload_body body;
    pd_buffer *files;
    bool in_file;
};

static void note(struct reading *reading, enum multipart_event event, const pd_buffer *value)
{
    require(reading->in_file == (event != MULTIPART_BEGIN));
    require(event != MULTIPART_DATA || value->length > 0);
    reading->in_file = event != MULTIPART_END;
    pd_buffer_append(reading->files, value->data, value->length);
    if (event != MULTIPART_DATA)
        pd_buffer_append_text(reading->files, event == MULTIPART_BEGIN ? "{" : "}");
}

static bool read_events(struct reading *reading)
{
    for (;;) {
        pd_autobuffer pd_buffer value = {0};
        enum multipart_event event;
        pd_error err = {0};
        if (upload_body_next(&reading->body, &event, &value, &err) < 0)
            return fuzz_refused(&err);
        if (event == MULTIPART_WAIT)
            break;
        note(reading, event, &value);
    }
    require(reading->body.plain.length <= MULTIPART_MAX_HEAD); /* it streams */
    return true;
}

static bool read_body(struct reading *reading, pd_stream *client, fuzz_bytes input, bool whole)
{
    while (input.length > 0) {
        pd_buffer piece = fuzz_buffer(fuzz_piece(&input, whole));
        pd_stream_send_bytes(client, &piece);
        if (!read_events(reading))
            return false;
    }
    pd_stream_end(client);
    if (!read_events(reading))
        return false;
    require(reading->body.finished && !reading->in_file);
    return true;
}

static bool play(fuzz_bytes input, bool whole, pd_buffer *files, pd_arena *arena)
{
    const char *type = fuzz_line(&input, arena);
    struct reading reading = {.files = files};
    pd_error err = {0};
    if (*type && !(reading.body.multipart = multipart_new(type, &err)))
        return fuzz_refused(&err);
    if (*fuzz_line(&input, arena))
        reading.body.gunzip = gunzip_new();
    pd_stream *client;
    pd_stream_pair(fuzz_loop(), &client, &reading.body.source);
    bool taken = read_body(&reading, client, input, whole);
    pd_stream_close(client, NULL);
    pd_stream_close(reading.body.source, NULL);
    upload_body_done(&reading.body);
    return taken;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    pd_autobuffer pd_buffer whole = {0}, cut = {0};
    bool taken = play(input, true, &whole, arena);
    require(play(input, false, &cut, arena) == taken);
    require(!taken || fuzz_equal(fuzz_view(&whole), fuzz_view(&cut)));
    return taken;
}

FUZZ_PART("multipart", fuzz_one)
