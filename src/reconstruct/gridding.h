/* Reconstruction by gridding: the method `fourier`. */
#pragma once

#include "reconstruct/method.h"

extern const struct method gridding_method;
