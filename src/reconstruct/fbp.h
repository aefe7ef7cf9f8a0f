/* Filtered back-projection: the method `direct`. */
#pragma once

#include "reconstruct/method.h"

extern const struct method fbp_method;
