/* Something secret as it is stored. Version 1 is the byte 1, a 24-byte nonce, and the content,
 * padded to a multiple of 64 bytes and sealed by XChaCha20-Poly1305, which also authenticates that
 * byte followed by a label. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "common/base/error.h"

#define PD_ENVELOPE_KEY_SIZE 32

/* The label says where it belongs, so that it cannot be opened as anything else. */
ProtobufCBinaryData pd_envelope_seal(const uint8_t key[PD_ENVELOPE_KEY_SIZE], const char *label,
                                     ProtobufCBinaryData content, pd_arena *arena);

/* The content has a NUL after it. PD_DATA_LOSS if the envelope has been changed, or was sealed with
 * another key or label. The error's message begins with "it". */
int pd_envelope_open(const uint8_t key[PD_ENVELOPE_KEY_SIZE], const char *label,
                     ProtobufCBinaryData envelope, ProtobufCBinaryData *content, pd_arena *arena,
                     pd_error *err);
