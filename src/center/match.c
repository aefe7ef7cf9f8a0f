/* Evaluates all centres at half-pixel steps. Each octave of detail is correlated separately, over
 * the columns that overlap, so that neither noise nor a broad background dominates the other
 * octaves, and a narrow overlap can be detected. Curves are indexed by twice the centre. */
#include "center/pairs.h"

#include "center/host_fft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_OCTAVES = 12;
constexpr int PART_COUNT = 16;
constexpr int MIN_OVERLAP = 4;

constexpr double MAX_SLOPE = 0.0875; /* 5 degrees */
/* A thin sample fits any slope, and should get slope 0. */
constexpr double SLOPE_PENALTY = 0.3;
/* An upper bound, so that a short perfect match cannot outweigh all others. */
constexpr double MAX_SQUARED_CORRELATION = 0.95;
/* A peak extends down to this fraction of its height. */
constexpr double PEAK_BASE_FRACTION = 0.3;

/* One octave, summed over some of the lines. */
struct octave_sums {
    float complex *squares; /* of the spectrum; the lines' convolution is its imaginary part */
    float *energy;          /* of both images, by column */
};

struct match_state {
    const struct image_pairs *pairs;
    double slope;
    struct host_fft fft;
    size_t first_octave, octave_count, part_count;
    struct octave_sums sums[PART_COUNT][MAX_OCTAVES];
    float complex *squares;
    float *energies;
    double *evidence; /* [part][octave][twice the centre]; octave 0 holds the sum */
};

static size_t get_octave_margin(const struct image_pairs *pairs, size_t octave)
{
    return pairs->margin + ((size_t)2 << octave) - 1;
}

static double *get_evidence(const struct match_state *state, size_t part, size_t octave)
{
    return state->evidence + (part * MAX_OCTAVES + octave) * 2 * state->pairs->images.column_count;
}

/* Reads a line so that an axis of the given slope crosses all lines in one column. */
static void read_sheared_line(const struct match_state *state, size_t pair, size_t line,
                              float complex *destination, float complex *work)
{
    const struct image_pairs *pairs = state->pairs;
    const size_t column_count = pairs->images.column_count;
    const double slope = state->slope;
    const double height = image_stack_get_row(&pairs->images, (double)line) - pairs->middle_row;
    const ptrdiff_t offset = lround(height * slope / (1 + slope * slope));
    pairs_read(pairs, pair, line, slope, (struct range){0, column_count},
               offset ? work : destination);
    for (ptrdiff_t i = 0; offset && i < (ptrdiff_t)column_count; i++)
        destination[i] =
            work[i + offset < 0 ? 0 : size_min((size_t)(i + offset), column_count - 1)];
}

static void add_line(const struct match_state *state, struct octave_sums *sums, float complex *line)
{
    const size_t column_count = state->pairs->images.column_count, length = state->fft.length;
    float complex *detail = line + length, *spectrum = detail + length;
    for (size_t octave = 0; octave < state->octave_count; octave++) {
        const size_t step = (size_t)1 << octave, margin = get_octave_margin(state->pairs, octave);
        memset(detail, 0, column_count * sizeof *detail);
        for (size_t i = margin; i < column_count - margin; i++)
            detail[i] = 0.5f * line[i] - 0.25f * (line[i - step] + line[i + step]);
        for (size_t i = margin; i < column_count - margin; i++)
            line[i] -= detail[i];
        if (octave < state->first_octave)
            continue;
        for (size_t i = margin; i < column_count - margin; i++)
            sums[octave].energy[i] +=
                crealf(detail[i]) * crealf(detail[i]) + cimagf(detail[i]) * cimagf(detail[i]);
        host_fft_forward(&state->fft, detail, spectrum);
        for (size_t k = 0; k < length; k++)
            sums[octave].squares[k] += spectrum[k] * spectrum[k];
    }
}

/* Items are the pairs of each line in turn. */
static struct range get_part_items(const struct match_state *state, size_t part)
{
    const struct image_stack *images = &state->pairs->images;
    const size_t items = images->line_count * (images->count / 2);
    return (struct range){part * items / state->part_count, (part + 1) * items / state->part_count};
}

static bool sum_part(void *user_data, size_t part, struct error *error)
{
    struct match_state *state = user_data;
    const struct image_stack *images = &state->pairs->images;
    float complex *line = allocate_array(3 * state->fft.length, sizeof *line, error);
    if (!line)
        return false;
    const struct range items = get_part_items(state, part);
    const size_t pair_count = images->count / 2;
    for (size_t item = items.first; item < items.end; item++) {
        read_sheared_line(state, item % pair_count, item / pair_count, line,
                          line + 2 * state->fft.length);
        add_line(state, state->sums[part], line);
    }
    free(line);
    return true;
}

/* Adds the log-likelihood that the overlapping columns mirror each other. */
static void add_octave_evidence(const struct match_state *state, const struct octave_sums *sums,
                                size_t octave, float complex *products, double *energy_prefix_sums,
                                double *evidence)
{
    const size_t column_count = state->pairs->images.column_count;
    const size_t margin = get_octave_margin(state->pairs, octave), last = column_count - 1 - margin;
    host_fft_inverse(&state->fft, sums->squares, products);
    for (size_t i = 0; i < column_count; i++)
        energy_prefix_sums[i + 1] = energy_prefix_sums[i] + sums->energy[i];
    /* Empty column_count hold only the FFT's rounding. */
    const double min_energy = 1e-4 * energy_prefix_sums[column_count] + 1e-30;
    for (size_t doubled_center = 2 * margin; doubled_center <= 2 * last; doubled_center++) {
        const size_t first = size_max(doubled_center, margin + last) - last,
                     end = doubled_center - first + 1;
        if (end - first < MIN_OVERLAP)
            continue;
        const double energy = energy_prefix_sums[end] - energy_prefix_sums[first] + min_energy;
        const double correlation =
            cimagf(products[doubled_center]) / (double)state->fft.length / energy;
        if (correlation > 0)
            evidence[doubled_center] -= (double)(end - first) / (double)((size_t)1 << octave) *
                                        log1p(-MAX_SQUARED_CORRELATION * correlation * correlation);
    }
}

static bool compute_part_evidence(void *user_data, size_t part, struct error *error)
{
    const struct match_state *state = user_data;
    const size_t column_count = state->pairs->images.column_count;
    float complex *products = allocate_array(state->fft.length, sizeof *products, error);
    double *energy_prefix_sums =
        allocate_array(column_count + 1, sizeof *energy_prefix_sums, error);
    const bool ok = products && energy_prefix_sums;
    for (size_t octave = state->first_octave; ok && octave < state->octave_count; octave++) {
        double *evidence = get_evidence(state, part, octave), *sum = get_evidence(state, part, 0);
        add_octave_evidence(state, &state->sums[part][octave], octave, products, energy_prefix_sums,
                            evidence);
        for (size_t i = 0; i < 2 * column_count; i++)
            sum[i] += evidence[i];
    }
    free(products);
    free(energy_prefix_sums);
    return ok;
}

static void merge_parts(struct match_state *state)
{
    for (size_t octave = state->first_octave; octave < state->octave_count; octave++) {
        const struct octave_sums *total = &state->sums[0][octave];
        for (size_t part = 1; part < state->part_count; part++) {
            for (size_t k = 0; k < state->fft.length; k++)
                total->squares[k] += state->sums[part][octave].squares[k];
            for (size_t i = 0; i < state->pairs->images.column_count; i++)
                total->energy[i] += state->sums[part][octave].energy[i];
        }
    }
    state->part_count = 1;
}

static bool compute_evidence(struct match_state *state, bool keeps_parts, struct error *error)
{
    const struct image_pairs *pairs = state->pairs;
    const size_t column_count = pairs->images.column_count;
    while (state->octave_count < MAX_OCTAVES &&
           3 * get_octave_margin(pairs, state->octave_count) <= column_count)
        state->octave_count++;
    /* The finest octave is mostly noise and aliasing. Octave n is centred on 1.9 / 2^n. */
    state->first_octave = 1;
    while (state->first_octave + 1 < state->octave_count &&
           pairs->cutoff * (double)((size_t)1 << state->first_octave) < 1.2)
        state->first_octave++;
    state->part_count = size_min(PART_COUNT, pairs->images.line_count *
                                                 (keeps_parts ? 1 : pairs->images.count / 2));
    if (!host_fft_create(&state->fft, 2 * column_count, error))
        return false;
    const size_t count = state->part_count * state->octave_count, length = state->fft.length;
    state->squares = allocate_array(count * length, sizeof *state->squares, error);
    state->energies = allocate_array(count * column_count, sizeof *state->energies, error);
    state->evidence =
        allocate_array(state->part_count * MAX_OCTAVES * 2 * column_count, sizeof(double), error);
    if (!state->squares || !state->energies || !state->evidence)
        return false;
    for (size_t i = 0; i < count; i++)
        state->sums[i / state->octave_count][i % state->octave_count] =
            (struct octave_sums){state->squares + i * length, state->energies + i * column_count};
    if (!thread_pool_run(pairs->pool, state->part_count, sum_part, state, error))
        return false;
    if (!keeps_parts)
        merge_parts(state);
    return thread_pool_run(pairs->pool, state->part_count, compute_part_evidence, state, error);
}

static void match_state_destroy(struct match_state *state)
{
    host_fft_destroy(&state->fft);
    free(state->squares);
    free(state->energies);
    free(state->evidence);
}

static size_t find_max_index(const double *curve, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (curve[i] > curve[best])
            best = i;
    return best;
}

/* The index of the highest peak other than `best`; 0 if there is none. */
static size_t find_second_peak(const double *curve, size_t count, size_t best)
{
    struct range peak = {best, best + 1};
    while (peak.first > 0 && curve[peak.first - 1] > PEAK_BASE_FRACTION * curve[best])
        peak.first--;
    while (peak.end < count && curve[peak.end] > PEAK_BASE_FRACTION * curve[best])
        peak.end++;
    size_t second = 0;
    for (size_t i = 1; i + 1 < count; i++)
        if ((i < peak.first || i >= peak.end) && curve[i] > curve[second] &&
            curve[i] >= fmax(curve[i - 1], curve[i + 1]))
            second = i;
    return second;
}

static void add_candidate(struct center_candidates *candidates, const struct match_state *state,
                          size_t doubled_center, double min_distance)
{
    /* The line through the detector's middle crosses a tilted axis off the middle row. */
    const double middle = ((double)state->pairs->images.column_count - 1) / 2;
    const double center =
        middle + ((double)doubled_center / 2 - middle) * (1 + pow(state->slope, 2));
    for (size_t i = 0; i < candidates->count; i++)
        if (fabs(candidates->centers[i] - center) <= min_distance)
            return;
    if (doubled_center > 0 && candidates->count < MAX_CANDIDATES)
        candidates->centers[candidates->count++] = center;
}

static double get_part_row(const struct match_state *state, size_t part)
{
    const struct image_pairs *pairs = state->pairs;
    const struct range items = get_part_items(state, part);
    const double line = (double)(items.first + items.end) / (double)pairs->images.count - 0.5;
    return image_stack_get_row(&pairs->images, line) - pairs->middle_row;
}

bool match_centers(const struct image_pairs *pairs, double slope,
                   struct center_candidates *candidates, struct error *error)
{
    struct match_state state = {.pairs = pairs, .slope = slope};
    *candidates = (struct center_candidates){};
    const bool ok = compute_evidence(&state, false, error);
    if (ok) {
        const double *sum = get_evidence(&state, 0, 0);
        const size_t count = 2 * pairs->images.column_count, best = find_max_index(sum, count);
        const size_t second = find_second_peak(sum, count, best);
        candidates->runner_up_ratio = sum[second] / sum[best];
        add_candidate(candidates, &state, best, 0);
        add_candidate(candidates, &state, second, 1);
        /* A narrow overlap gives little evidence, however well it matches. */
        const size_t edge = count / 8;
        add_candidate(candidates, &state, find_max_index(sum, edge), 1);
        add_candidate(candidates, &state, count - edge + find_max_index(sum + count - edge, edge),
                      1);
        for (size_t octave = state.first_octave; octave < state.octave_count; octave++)
            add_candidate(candidates, &state,
                          find_max_index(get_evidence(&state, 0, octave), count),
                          (double)((size_t)1 << octave) / 2);
    }
    match_state_destroy(&state);
    return ok;
}

/* Sums each part's evidence along an axis of this slope. */
static void sum_along_slope(const struct match_state *state, double slope, double *curve)
{
    const ptrdiff_t count = 2 * (ptrdiff_t)state->pairs->images.column_count;
    memset(curve, 0, (size_t)count * sizeof *curve);
    for (size_t part = 0; part < state->part_count; part++) {
        const ptrdiff_t offset = lround(2 * slope * get_part_row(state, part));
        const double *evidence = get_evidence(state, part, 0);
        for (ptrdiff_t i = offset < 0 ? -offset : 0; i < count && i + offset < count; i++)
            curve[i] += evidence[i + offset];
    }
}

bool match_axis(const struct image_pairs *pairs, struct axis_line *axis, struct error *error)
{
    struct match_state state = {.pairs = pairs};
    const size_t count = 2 * pairs->images.column_count;
    double *curve = allocate_array(count, sizeof *curve, error);
    const bool ok = curve && compute_evidence(&state, true, error);
    /* Steps move the outermost rows by half a pixel. */
    const long step_count = lround(fmin(2 * MAX_SLOPE * pairs->middle_row, 512));
    double best_score = -1;
    for (long step = -step_count; ok && step <= step_count; step++) {
        const double slope = step ? MAX_SLOPE * (double)step / (double)step_count : 0;
        sum_along_slope(&state, slope, curve);
        const size_t best = find_max_index(curve, count);
        const double score = curve[best] * (1 - SLOPE_PENALTY * fabs(slope) / MAX_SLOPE);
        if (score > best_score) {
            best_score = score;
            *axis = (struct axis_line){(double)best / 2, slope};
        }
    }
    match_state_destroy(&state);
    free(curve);
    return ok;
}
