/* Parsing and formatting of numeric values. */
#pragma once

#include "base/text.h"
#include "job/keys.h"

/* One decimal number within the rule's limits. The message quotes the text, not the key. */
bool number_parse(const char *text, const struct number_rule *rule, double *value,
                  struct error *error);

/* With the largest of K, M, G and T that is exact. */
struct number_text number_format_byte_size(double bytes);
