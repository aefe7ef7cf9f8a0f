#include "reconstruct/fbp.h"

#include "base/text.h"
#include "reconstruct/projection_filter.h"
#include "reconstruct/projector.h"

struct fbp {
    struct workspace *workspace;
    struct sinogram_slab slab;
    struct projection_filter filter;
    struct projector projector;
};

static const char *get_kernel_name(const struct job *job, const struct device_traits *traits,
                                   struct error *error)
{
    const struct projector_kernel *kernel = projector_select_kernel(job, traits);
    if (!kernel)
        error_set(error, STATUS_INVALID,
                  "device.kernel: tensor needs an NVIDIA GPU of compute capability 8.0 or later, "
                  "and reconstruction.precision: mixed");
    return kernel ? kernel->name : nullptr;
}

/* Only slices whose centres have the same fraction share interpolation weights, so a batch should
 * have a whole work-group's slices for each fraction. */
static struct batch_preference get_batch_preference(const struct recon_params *params,
                                                    const struct slice_selection *selection,
                                                    size_t output_count,
                                                    const struct device_traits *traits)
{
    const size_t multiple = projector_select_kernel(params->job, traits)->max_slice_count;
    const size_t fraction_count = count_center_fractions(&params->geometry, selection);
    /* With one slice for each fraction nothing is shared, however large the batch. */
    return (struct batch_preference){
        multiple, output_count >= 2 * fraction_count ? fraction_count * multiple : multiple};
}

static void *create_state(struct workspace *workspace, const struct recon_params *params,
                          const struct slice_selection *selection,
                          const struct method_limits *limits)
{
    struct fbp *fbp = workspace_allocate(workspace, 1, sizeof *fbp);
    if (!fbp)
        return nullptr;
    const struct projector_kernel *kernel =
        projector_select_kernel(params->job, workspace_get_traits(workspace));
    const size_t fraction_count = count_center_fractions(&params->geometry, selection);
    /* The filter and the projector share one program, so that the driver builds only one. */
    char files[128];
    text_format(files, sizeof files,
                "slice.cl projection_fft.cl backproject.cl filter.cl pack.cl backproject_%s.cl",
                kernel->name);
    fbp->workspace = workspace;
    sinogram_slab_create(&fbp->slab, workspace, &params->geometry, selection, limits);
    projector_create(&fbp->projector, workspace, params,
                     divide_up(limits->max_batch_size, fraction_count), files);
    projection_filter_create(&fbp->filter, workspace, params, kernel->lane_count, files,
                             fbp->projector.options);
    return fbp;
}

static struct image_view begin_slab(void *state, struct range outputs)
{
    struct fbp *fbp = state;
    return sinogram_slab_begin(&fbp->slab, outputs);
}

static void reconstruct_group(const struct fbp *fbp, const struct slice_group *group,
                              double center_fraction, struct buffer *slices)
{
    const struct projector *projector = &fbp->projector;
    const size_t lane_count = projector->kernel->lane_count;
    workspace_set_label(fbp->workspace, "filter");
    projector_begin(projector, group);
    for (size_t slice = 0; slice < group->count; slice += lane_count) {
        const struct slice_group lanes = slice_group_get_part(*group, slice, lane_count);
        for (size_t pair = 0; pair < count_projection_pairs(projector->geometry);) {
            const struct paired_rows rows = projection_filter_enqueue(&fbp->filter, &lanes, pair);
            projector_pack(projector, &rows, &lanes, slice);
            pair += rows.pair_count;
        }
    }
    workspace_set_label(fbp->workspace, "backproject");
    projector_backproject(projector, group, center_fraction, slices);
}

static void finish_slab(void *state, struct range outputs, struct buffer *slices)
{
    struct fbp *fbp = state;
    const struct slice_group batch = sinogram_slab_select_batch(&fbp->slab, outputs);
    const struct slice_entry *entries = fbp->slab.entries;
    for (size_t first = 0, end = 0; first < batch.count; first = end) {
        while (end < size_min(batch.count, first + fbp->projector.max_slice_count) &&
               entries[end].center_fraction == entries[first].center_fraction)
            end++;
        const struct slice_group group = slice_group_get_part(batch, first, end - first);
        reconstruct_group(fbp, &group, entries[first].center_fraction, slices);
    }
}

const struct method fbp_method = {get_kernel_name, get_batch_preference, create_state, begin_slab,
                                  finish_slab};
