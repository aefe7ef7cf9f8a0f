#include "preprocess/stage_list.h"

#include "comm/comm.h"

#include <stdlib.h>

struct stage_list stage_list_get_default()
{
    return (struct stage_list){.stages = {&outlier_stage, &binning_stage, &vertical_shift_stage,
                                          &tilt_stage, &phase_stage}};
}

static void *run_prepass(const struct stage *stage, const struct context *context,
                         const struct frame_source *source, const struct recon_params *params,
                         struct error *error)
{
    const struct comm *comm = context->comm;
    size_t bytes = 0;
    void *result =
        comm_is_root(comm) ? stage->run_prepass(context, source, params, &bytes, error) : nullptr;
    comm_broadcast(comm, &bytes, sizeof bytes);
    if (!comm_is_root(comm))
        result = allocate_array(bytes, 1, error);
    if (!comm_sync_error(comm, result != nullptr, error)) {
        free(result);
        return nullptr;
    }
    comm_broadcast(comm, result, bytes);
    return result;
}

bool stage_list_run_prepasses(struct stage_list *list, const struct context *context,
                              const struct frame_source *source, const struct recon_params *params,
                              struct error *error)
{
    for (size_t i = 0; i < MAX_STAGE_COUNT; i++) {
        const struct stage *stage = list->stages[i];
        if (!stage || !stage->run_prepass || list->prepass_results[i] ||
            !comm_allreduce_any(context->comm, stage->is_enabled(params)))
            continue;
        list->prepass_results[i] = run_prepass(stage, context, source, params, error);
        if (!list->prepass_results[i])
            return fail_with_context(error, "pre-pass of stage %s", stage->label);
    }
    return true;
}

void stage_list_destroy(struct stage_list *list)
{
    for (size_t i = 0; i < MAX_STAGE_COUNT; i++)
        free(list->prepass_results[i]);
    *list = (struct stage_list){};
}
