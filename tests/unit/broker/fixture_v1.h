/* Version 1 of the tables and of a wrapped key, as a release wrote them. Never change this. */
#pragma once

#define V1_MASTER_KEY "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
#define V1_MASTER_KEY_ID "50e3a1d41c73599b"
#define V1_TENANT_KEY "6465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f80818283"

/* The tenant "fixture" has that key, and the key of "gone" has been destroyed. */
static const char *const v1_statements[] = {
    "INSERT INTO current_master_key (id) VALUES ('" V1_MASTER_KEY_ID "')",
    "INSERT INTO tenant_keys (tenant_id, master_key_id, wrapped) VALUES ('gone', NULL, NULL), "
    "('fixture', '" V1_MASTER_KEY_ID "', '\\x01c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedf"
    "ab78349c550a5322141aef5b2f8b9d4a17bad92e26155700307adb6545172a90"
    "517f2aa8b5f5caef37bf6b4f5ca4cc98')",
};
