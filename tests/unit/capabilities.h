/* What the environment declares in TOMOLITH_CAPABILITIES; see doc/install.md. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline bool is_capability_declared(const char *name)
{
    const char *declared = getenv("TOMOLITH_CAPABILITIES");
    char list[1024], item[64];
    snprintf(list, sizeof list, ",%s,", declared ? declared : "");
    snprintf(item, sizeof item, ",%s,", name);
    return strstr(list, item) != nullptr;
}
