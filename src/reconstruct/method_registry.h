#pragma once

#include "reconstruct/method.h"

/* The implementation of reconstruction.method. */
const struct method *method_from_job(const struct job *job);
