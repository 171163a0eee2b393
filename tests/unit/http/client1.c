#include "tests/unit/http/client1.h"

pd_socket *send_request(struct bench *bench, const char *request)
{
    pd_socket *client = bench_connect(bench, NULL);
    pd_buffer_append_text(&client->output, request);
    return client;
}

void queue_filler(pd_socket *client, size_t size)
{
    memset(pd_buffer_reserve(&client->output, size), 'x', size);
    pd_buffer_commit(&client->output, size);
}

void expect_text(struct bench *bench, pd_socket *client, const char *text)
{
    bench_until(bench, strstr(pd_buffer_text(&client->input), text) || client->closed);
    const char *input = pd_buffer_text(&client->input);
    assert_contains(input, text);
    pd_buffer_consume(&client->input, (size_t)(strstr(input, text) - input) + strlen(text));
}

const char *expect_close(struct bench *bench, pd_socket *client)
{
    bench_until(bench, client->closed);
    return pd_buffer_text(&client->input);
}
