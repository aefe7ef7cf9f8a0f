#include "base/text.h"

#include "base/sizes.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void text_format(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
}

void text_append(char *text, size_t size, const char *format, ...)
{
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

static bool equals_ignoring_case(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_get_edit_distance(const char *a, const char *b)
{
    constexpr int MAX_LENGTH = 127;
    unsigned char cost[MAX_LENGTH + 1]
                      [MAX_LENGTH + 1]; /* between the first i and the first j bytes */
    const size_t a_length = strnlen(a, MAX_LENGTH), b_length = strnlen(b, MAX_LENGTH);
    size_t distance = 0;
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            distance = i + j;
            if (i > 0 && j > 0)
                distance = size_min(cost[i - 1][j - 1] + !equals_ignoring_case(a[i - 1], b[j - 1]),
                                    1 + size_min(cost[i - 1][j], cost[i][j - 1]));
            if (i > 1 && j > 1 && equals_ignoring_case(a[i - 1], b[j - 2]) &&
                equals_ignoring_case(a[i - 2], b[j - 1]))
                distance = size_min(distance, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)distance;
        }
    }
    return distance;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

char *text_copy(const char *text, struct error *error)
{
    const size_t bytes = strlen(text) + 1;
    char *copy = allocate_array(bytes, 1, error);
    return copy ? memcpy(copy, text, bytes) : nullptr;
}

struct number_text format_number(double value)
{
    struct number_text result;
    for (int digits = 15; digits <= 17; digits++) {
        text_format(result.text, sizeof result.text, "%.*g", digits, value);
        if (strtod(result.text, nullptr) == value)
            break;
    }
    /* YAML 1.1 readers take 1e-05 for a string, and 1.0e-05 for a number. */
    if (strchr(result.text, 'e') && !strchr(result.text, '.'))
        text_format(result.text, sizeof result.text, "%.1e", value);
    return result;
}

/* The byte count of the UTF-8 sequence at `text`, or 0 if it is invalid. */
static size_t get_sequence_length(const char *text)
{
    static const unsigned min_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    const size_t length = (size_t)__builtin_clz(~((unsigned)*bytes << 24));
    if (length <= 1 || length > 4)
        return length == 0;
    unsigned code = *bytes & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < min_code[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

bool text_is_utf8(const char *text)
{
    for (size_t length = 1; *text && length > 0; text += length)
        length = get_sequence_length(text);
    return !*text;
}

char *text_copy_as_utf8(const char *text, struct error *error)
{
    static const char replacement[] = "\xef\xbf\xbd";
    char *copy = allocate_array(strlen(text) + 1, strlen(replacement), error);
    for (char *end = copy; end && *text;) {
        const size_t length = get_sequence_length(text);
        end = length > 0 ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += size_max(length, 1);
    }
    return copy;
}
