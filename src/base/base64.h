/* YAML and JSON hold only Unicode, so a file name in another encoding is stored in base64. */
#pragma once

#include <stddef.h>

/* The buffer size for the encoding of `length` bytes, with its NUL. */
#define BASE64_SIZE(length) (((length) + 2) / 3 * 4 + 1)

void base64_encode(const char *text, char *encoded);

/* False unless `encoded` is the base64 of a string that fits in `size` bytes. `text` may be
 * `encoded` itself. */
bool base64_decode(const char *encoded, char *text, size_t size);
