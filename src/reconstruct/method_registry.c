#include "reconstruct/method_registry.h"

#include "reconstruct/fbp.h"
#include "reconstruct/gridding.h"

const struct method *method_from_job(const struct job *job)
{
    static const struct method *const methods[] = {[METHOD_DIRECT] = &fbp_method,
                                                   [METHOD_FOURIER] = &gridding_method};
    return methods[job->reconstruction.method];
}
