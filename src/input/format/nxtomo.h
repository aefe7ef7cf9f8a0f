/* NXtomo, as Diamond and the ESRF write it. */
#pragma once

#include "input/format/input_format.h"

extern const struct input_format NXTOMO_FORMAT;

/* Entries that have the structure of NXtomo but declare no definition. */
extern const struct input_format UNDECLARED_NXTOMO_FORMAT;
