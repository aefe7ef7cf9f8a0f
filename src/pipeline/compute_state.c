#include "pipeline/compute_state.h"

struct compute_state compute_state_create(struct workspace *workspace,
                                          const struct pipeline_setup *setup,
                                          const struct preprocess_limits *limits, size_t batch_size)
{
    const struct recon_params *params = setup->params;
    const struct method_limits method_limits = {limits->row_count, batch_size};
    struct compute_state state;
    state.preprocess = preprocess_create(workspace, setup->stages, params, limits);
    state.method_state =
        setup->method->create(workspace, params, &setup->selection, &method_limits);
    state.quantizer = quantizer_create(workspace, params, batch_size);
    for (size_t i = 0; i < BATCH_BUFFER_COUNT; i++)
        state.voxels[i] =
            buffer_create(workspace, batch_size * recon_params_get_slice_bytes(params), nullptr);
    return state;
}
