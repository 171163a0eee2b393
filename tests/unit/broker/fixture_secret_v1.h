/* Version 1 of a stored secret, made with libsodium from docs/keys.md alone. Never change this. */
#pragma once

/* Of the tenant "fixture" in fixture_v1.h. */
#define V1_STORAGE_KEY "3de9e8c0592a1e29e555f2f1c394a297957ccf9a76baaa80ec0bde7cba4bc8e0"

/* "Token" is bound to a.test. Its value is "second-value", and was "first-value". */
static const char v1_secret_statement[] =
    "INSERT INTO secrets (id, tenant_id, lower_name, description, sealed_value, sealed_previous) "
    "VALUES ('fixtureid', 'fixture', 'token', "
    "'\\x0a096669787475726569641205546f6b656e180122080a06612e746573742802', "
    "'\\x0102030405060708090a0b0c0d0e0f10111213141516171819e540a4a832c42a6c9cd8205e34bbd3505c93b7"
    "1823e708b13cf7f0862184a1ca9f3c4e808236836aa27a9d3aeb5e7077dcee9d7516115394faef12be8c145df7"
    "d606a861d04c0735b83789276bf88a99', "
    "'\\x010102030405060708090a0b0c0d0e0f101112131415161718634cf72e7b41f6624b8d99b24430c389e538e8"
    "6c096336aeea088989764686c8d7a82d3a82b6a50398cbec4ce204302a17bc926a437e9c575c5d0bd670f6a033"
    "43af82a9db2d54ab39edbbf34488319c')";
