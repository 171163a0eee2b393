#include "tests/unit/proxy/samples.h"

#include <openssl/ssl.h>

#include "common/json/json.h"
#include "services/egress-gateway/base/name_servers.h"

pd_policy *sample_policy(const char *json)
{
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    pd_policy *policy = pd_policy_compile(
        quoted_message(&paddock__v1__effective_policy__descriptor, json, &arena), NULL, 0, &err);
    if (!policy)
        fail_msg("%s", err.message);
    return policy;
}

pd_buffer sample_hello(const char *name, const char *alpn)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (name)
        SSL_set_tlsext_host_name(ssl, name);
    if (alpn)
        SSL_set_alpn_protos(ssl, (const uint8_t *)alpn, (unsigned)strlen(alpn));
    SSL_connect(ssl);
    char *data;
    long length = BIO_get_mem_data(SSL_get_wbio(ssl), &data);
    pd_buffer hello = {0};
    pd_buffer_append(&hello, data, (size_t)length);
    SSL_free(ssl);
    SSL_CTX_free(context);
    return hello;
}

pd_buffer sample_query(const char *name, int type)
{
    unsigned char *data;
    int length;
    assert_int_equal(ares_create_query(name, 1, type, 0x1234, 1, &data, &length, 0), ARES_SUCCESS);
    pd_buffer query = {0};
    pd_buffer_append(&query, data, (size_t)length);
    ares_free_string(data);
    return query;
}

uint8_t *sample_mutant(const pd_buffer *original, uint64_t *seed, size_t *length)
{
    *length = next_random(seed) % 4 ? original->length : 1 + next_random(seed) % original->length;
    uint8_t *mutant = memcpy(pd_alloc(*length), original->data, *length);
    for (uint64_t changes = 1 + next_random(seed) % 3; changes > 0; changes--) {
        uint8_t *byte = &mutant[next_random(seed) % *length];
        *byte = (uint8_t)(next_random(seed) % 2 ? next_random(seed) : *byte + 1U);
    }
    return mutant;
}
