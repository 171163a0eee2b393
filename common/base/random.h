/* Random bytes and ids from the kernel's generator. */
#pragma once

#include <stddef.h>

void pd_random_bytes(void *out, size_t length);

/* An id and its NUL: a letter, then 19 lower-case letters and digits, about 100 random bits. */
#define PD_ID_SIZE 21
void pd_random_id(char out[PD_ID_SIZE]);
