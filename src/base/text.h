#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* An array of strings that ends with nullptr. */
#define STRING_LIST(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* snprintf for labels, where truncation is harmless. */
[[gnu::format(printf, 3, 4)]]
void text_format(char *text, size_t size, const char *format, ...);
[[gnu::format(printf, 3, 4)]]
void text_append(char *text, size_t size, const char *format, ...);

/* The fewest digits that round-trip exactly. */
struct number_text {
    char text[32];
};
struct number_text format_number(double value);

/* Counts insertions, deletions, substitutions and transpositions in the first 127 bytes, ignoring
 * case. */
size_t text_get_edit_distance(const char *a, const char *b);

/* Continues a 64-bit FNV-1a hash, which starts from HASH_START. Not cryptographic. */
constexpr uint64_t HASH_START = 0xcbf29ce484222325;
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count);

/* For free(). */
char *text_copy(const char *text, struct error *error);

bool text_is_utf8(const char *text);

/* A copy, for free(), with U+FFFD for each byte that is not part of a UTF-8 sequence. */
char *text_copy_as_utf8(const char *text, struct error *error);
