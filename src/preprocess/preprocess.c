#include "preprocess/preprocess.h"

#include "preprocess/correct.h"
#include "preprocess/stripes.h"

/* The enabled stages. */
struct chain {
    size_t length;
    const struct stage *stages[MAX_STAGE_COUNT];
    const void *prepass_results[MAX_STAGE_COUNT];

    /* Each stage's input, and then the sinograms. */
    struct chain_link {
        enum signal_domain domain;
        bool takes_log;
        struct range rows; /* of one slab */
    } links[MAX_STAGE_COUNT + 1];
};

struct preprocess {
    struct workspace *workspace;
    const struct recon_params *params;
    struct correction correction;
    struct chain chain;
    void *states[MAX_STAGE_COUNT];
    struct buffer *scratch[2]; /* the stages' inputs, alternately */
    struct stripes stripes;

    struct image_view sinograms;
    struct pixel_counters counters;
};

static void append_link(struct chain *chain, enum signal_domain produced,
                        enum signal_domain required)
{
    const bool takes_log = produced == DOMAIN_TRANSMISSION && required == DOMAIN_ATTENUATION;
    chain->links[chain->length] =
        (struct chain_link){.domain = takes_log ? required : produced, .takes_log = takes_log};
}

static struct chain build_chain(const struct stage_list *list, const struct recon_params *params)
{
    struct chain chain = {};
    enum signal_domain produced = correction_get_domain(params);
    for (size_t i = 0; i < MAX_STAGE_COUNT; i++) {
        const struct stage *stage = list->stages[i];
        if (!stage || !stage->is_enabled(params))
            continue;
        append_link(&chain, produced, stage->input_domain);
        produced = stage->output_domain == DOMAIN_ANY ? chain.links[chain.length].domain
                                                      : stage->output_domain;
        chain.prepass_results[chain.length] = list->prepass_results[i];
        chain.stages[chain.length++] = stage;
    }
    append_link(&chain, produced, DOMAIN_ATTENUATION);
    return chain;
}

/* Sets the rows of all links from those of the sinograms, and returns the detector rows to read. */
static struct range propagate_rows(struct chain *chain, const struct recon_params *params,
                                   struct range sinogram_rows)
{
    chain->links[chain->length].rows = sinogram_rows;
    for (size_t i = chain->length; i-- > 0;)
        chain->links[i].rows = chain->stages[i]->get_input_rows(params, chain->links[i + 1].rows);
    return correction_get_input_rows(params, chain->links[0].rows);
}

bool preprocess_check_domains(const struct stage_list *stages, const struct recon_params *params,
                              struct error *error)
{
    const struct chain chain = build_chain(stages, params);
    for (size_t i = 0; i < chain.length; i++)
        if (chain.stages[i]->input_domain == DOMAIN_TRANSMISSION &&
            chain.links[i].domain != DOMAIN_TRANSMISSION)
            return fail(error, STATUS_INVALID,
                        "stage %s needs transmission, but receives attenuation from %s%s",
                        chain.stages[i]->label, i > 0 ? "stage " : "",
                        i > 0 ? chain.stages[i - 1]->label : "input.signal");
    return true;
}

struct footprint preprocess_get_footprint(const struct stage_list *stages,
                                          const struct recon_params *params, struct range slices)
{
    if (range_get_length(slices) == 0)
        return (struct footprint){};
    struct footprint footprint = geometry_get_footprint(&params->geometry, slices);
    struct chain chain = build_chain(stages, params);
    footprint.rows = propagate_rows(&chain, params, footprint.rows);
    return footprint;
}

struct preprocess *preprocess_create(struct workspace *workspace, const struct stage_list *stages,
                                     const struct recon_params *params,
                                     const struct preprocess_limits *limits)
{
    struct preprocess *preprocess = workspace_allocate(workspace, 1, sizeof *preprocess);
    if (!preprocess)
        return nullptr;
    preprocess->workspace = workspace;
    preprocess->params = params;
    preprocess->chain = build_chain(stages, params);
    preprocess->counters.buffer =
        buffer_create(workspace, sizeof(uint32_t[COUNTER_BANK_COUNT][COUNTER_KINDS][2]), nullptr);
    correction_create(&preprocess->correction, workspace, params, limits);
    stripes_create(&preprocess->stripes, workspace, params, limits->row_count);

    const struct chain *chain = &preprocess->chain;
    for (size_t i = 0; i < size_min(chain->length, COUNT_OF(preprocess->scratch)); i++)
        preprocess->scratch[i] =
            create_float_buffer(workspace, limits->block_frame_count, limits->detector_row_count,
                                params->scan->column_count);
    for (size_t i = 0; i < chain->length; i++) {
        /* An earlier stage also produces the margins of the later ones. */
        struct preprocess_limits stage_limits = *limits;
        if (i + 1 < chain->length)
            stage_limits.row_count = limits->detector_row_count;
        preprocess->states[i] =
            chain->stages[i]->create(workspace, params, &stage_limits, chain->prepass_results[i]);
        if (!preprocess->states[i])
            return nullptr;
    }
    return preprocess;
}

void preprocess_begin_slab(struct preprocess *preprocess, struct range slices,
                           const struct image_view *sinograms)
{
    const struct recon_params *params = preprocess->params;
    preprocess->sinograms = *sinograms;
    preprocess->counters.rows = geometry_get_detector_rows(&params->geometry, slices);
    workspace_set_label(preprocess->workspace, "correct");
    flat_field_begin_slab(&preprocess->correction.flat_field,
                          propagate_rows(&preprocess->chain, params, sinograms->rows));
}

static struct image_view get_link_view(const struct preprocess *preprocess, size_t index,
                                       struct range projections)
{
    const struct recon_params *params = preprocess->params;
    const struct chain *chain = &preprocess->chain;
    const struct chain_link *link = &chain->links[index];
    const bool is_unbinned = index == 0 || chain->stages[index - 1]->has_unbinned_output;
    struct image_view view =
        index == chain->length
            ? image_view_get_part(&preprocess->sinograms, projections)
            : image_view_from_buffer(preprocess->scratch[index % 2], projections, link->rows,
                                     is_unbinned ? params->scan->column_count
                                                 : params->geometry.column_count);
    view.domain = link->domain;
    view.takes_log = link->takes_log;
    return view;
}

void preprocess_add_block(struct preprocess *preprocess, const struct frame_region *block,
                          const struct buffer *samples)
{
    workspace_set_label(preprocess->workspace, "correct");
    if (block->stack != STACK_PROJECTIONS) {
        flat_field_add_block(&preprocess->correction.flat_field, block, samples);
        return;
    }
    const struct range projections = index_list_get_bounds(block->frames);
    struct image_view source = get_link_view(preprocess, 0, projections);
    correction_enqueue(&preprocess->correction, block, samples, &preprocess->counters, &source);
    for (size_t i = 0; i < preprocess->chain.length; i++) {
        const struct stage *stage = preprocess->chain.stages[i];
        const struct image_view destination = get_link_view(preprocess, i + 1, projections);
        workspace_set_label(preprocess->workspace, stage->label);
        stage->enqueue(preprocess->states[i], preprocess->params, &preprocess->counters, &source,
                       &destination);
        source = destination;
    }
}

void preprocess_finish_slab(struct preprocess *preprocess)
{
    if (preprocess->stripes.remover)
        workspace_set_label(preprocess->workspace, "stripes");
    stripes_enqueue(&preprocess->stripes, preprocess->sinograms.buffer,
                    range_get_length(preprocess->sinograms.rows));
}

struct pixel_counts preprocess_read_pixel_counts(struct preprocess *preprocess)
{
    uint32_t banks[COUNTER_BANK_COUNT][COUNTER_KINDS][2] = {};
    buffer_read(preprocess->counters.buffer, 0, sizeof banks, banks);
    size_t totals[COUNTER_KINDS] = {};
    for (size_t bank = 0; bank < COUNTER_BANK_COUNT; bank++)
        for (size_t i = 0; i < COUNTER_KINDS; i++)
            totals[i] += banks[bank][i][0] + ((size_t)banks[bank][i][1] << 32);
    return (struct pixel_counts){.repaired = totals[COUNTER_REPAIRED],
                                 .clamped = totals[COUNTER_CLAMPED],
                                 .outliers = totals[COUNTER_OUTLIERS]};
}
