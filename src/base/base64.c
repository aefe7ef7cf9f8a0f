#include "base/base64.h"

#include <ctype.h>
#include <string.h>

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(const char *text, char *encoded)
{
    size_t length = 0;
    unsigned bits = 0, bit_count = 0;
    for (; *text; text++) {
        bits = bits << 8 | (unsigned char)*text;
        for (bit_count += 8; bit_count >= 6; bit_count -= 6)
            encoded[length++] = DIGITS[bits >> (bit_count - 6) & 63];
    }
    if (bit_count > 0)
        encoded[length++] = DIGITS[bits << (6 - bit_count) & 63];
    while (length % 4 != 0)
        encoded[length++] = '=';
    encoded[length] = '\0';
}

bool base64_decode(const char *encoded, char *text, size_t size)
{
    size_t length = 0;
    unsigned bits = 0, bit_count = 0;
    for (; *encoded; encoded++) {
        if (*encoded == '=' || isspace((unsigned char)*encoded))
            continue;
        const char *digit = strchr(DIGITS, *encoded);
        if (!digit || length == size - 1)
            return false;
        bits = bits << 6 | (unsigned)(digit - DIGITS);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            text[length++] = (char)(bits >> bit_count & 0xff);
        }
    }
    text[length] = '\0';
    return strlen(text) == length;
}
