#include "phantom/detector.h"

#include "base/random.h"

#include <math.h>

constexpr float OPEN_BEAM_COUNTS = 40000;
constexpr float BEAM_FALL_OFF = 0.2F;
constexpr float GAIN_SPREAD = 0.04F;
constexpr float DARK_LEVEL = 100;
constexpr float DARK_SPREAD = 16;
constexpr float MIN_STRIPE_AMPLITUDE = 0.01F;
constexpr float MAX_STRIPE_AMPLITUDE = 0.05F;

/* Streams 0 to STACK_KINDS - 1 are the noise of each stack. */
enum stream { STREAM_PIXELS = STACK_KINDS, STREAM_STRIPES, STREAM_ZINGERS };

struct detector {
    const struct phantom *phantom;
    struct {
        float beam;
        float drift; /* of the gain between flats and projections, which causes a stripe */
    } columns[];
};

static uint64_t get_row_key(const struct phantom *phantom, unsigned stream, size_t frame,
                            size_t row)
{
    return random_get_bits(
        random_get_bits(random_get_bits(random_get_bits(0, phantom->seed), stream), frame), row);
}

/* From the upper half of the bits. */
static bool draw_bernoulli(uint64_t bits, double probability)
{
    return (double)(uint32_t)(bits >> 32) < probability * 0x1p32;
}

/* From the lowest 16 bits, within 0 to 1. */
static float draw_uniform(uint64_t bits)
{
    return (float)(uint16_t)bits * 0x1p-16F;
}

/* A sum of four uniform numbers, which is close to normal. */
static float draw_normal(uint64_t bits)
{
    const int sum = (uint16_t)bits + (uint16_t)(bits >> 16) + (uint16_t)(bits >> 32) +
                    (uint16_t)(bits >> 48) - 2 * UINT16_MAX;
    return (float)sum * (sqrtf(3) * 0x1p-16F);
}

static float get_beam_profile(size_t position, size_t length)
{
    const float peak_offset = 2 * ((float)position + 0.5F) / (float)length - 0.9F;
    return 1 - BEAM_FALL_OFF * peak_offset * peak_offset;
}

struct detector *detector_create(const struct phantom *phantom, struct error *error)
{
    struct detector *detector = allocate_array(
        1, sizeof *detector + phantom->column_count * sizeof *detector->columns, error);
    if (!detector)
        return nullptr;
    detector->phantom = phantom;
    for (size_t column = 0; column < phantom->column_count; column++) {
        const uint64_t bits = random_get_bits(get_row_key(phantom, STREAM_STRIPES, 0, 0), column);
        const float amplitude = MIN_STRIPE_AMPLITUDE +
                                (MAX_STRIPE_AMPLITUDE - MIN_STRIPE_AMPLITUDE) * draw_uniform(bits);
        const float drift = draw_uniform(bits >> 16) < 0.5F ? -amplitude : amplitude;
        detector->columns[column].beam =
            OPEN_BEAM_COUNTS * get_beam_profile(column, phantom->column_count);
        detector->columns[column].drift =
            draw_bernoulli(bits, phantom->stripe_fraction) ? 1 + drift : 1;
    }
    return detector;
}

static uint16_t quantize_count(float level)
{
    return level <= 0 ? 0 : level >= UINT16_MAX ? UINT16_MAX : (uint16_t)level;
}

void detector_expose(const struct detector *detector, enum stack_kind stack, size_t frame,
                     size_t row, const float *attenuation, uint16_t *counts)
{
    const struct phantom *phantom = detector->phantom;
    const uint64_t pixel_key = get_row_key(phantom, STREAM_PIXELS, 0, row);
    const uint64_t noise_key = get_row_key(phantom, stack, frame, row);
    const uint64_t zinger_key = get_row_key(phantom, STREAM_ZINGERS, frame, row);
    const float row_intensity =
        stack == STACK_DARKS ? 0 : get_beam_profile(row, phantom->row_count);
    const float variance_per_count = (float)(phantom->noise * phantom->noise) * OPEN_BEAM_COUNTS;
    const bool has_zingers = stack == STACK_PROJECTIONS && phantom->zinger_fraction > 0;

    for (size_t column = 0; column < phantom->column_count; column++) {
        const uint64_t pixel = random_get_bits(pixel_key, column);
        float signal = row_intensity * detector->columns[column].beam *
                       (1 - GAIN_SPREAD * draw_uniform(pixel));
        if (stack == STACK_PROJECTIONS)
            signal *= detector->columns[column].drift * expf(-attenuation[column]);
        if (variance_per_count > 0)
            signal += sqrtf(variance_per_count * signal) *
                      draw_normal(random_get_bits(noise_key, column));
        counts[column] =
            quantize_count(signal + DARK_LEVEL + DARK_SPREAD * draw_uniform(pixel >> 16));
        if (has_zingers &&
            draw_bernoulli(random_get_bits(zinger_key, column), phantom->zinger_fraction))
            counts[column] = UINT16_MAX;
        if (draw_bernoulli(pixel, phantom->dead_pixel_fraction))
            counts[column] = 0;
    }
}
