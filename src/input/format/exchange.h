/* Data Exchange with its facility variants, and similar layouts at the root of a file. */
#pragma once

#include "input/format/input_format.h"

extern const struct input_format EXCHANGE_FORMAT;
