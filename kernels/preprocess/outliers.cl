/* A zinger is a sharp peak that exceeds the ring of pixels at distance 2. Edges, fringes and
 * cracks cross that ring twice, so the comparison is with its second brightest pixel. */

#define MIN_CONTRAST 0.02f
#define NOISE_RADIUS 5
#define NOISE_FACTOR 2.0f /* times the median second difference, which is 1.65 deviations */

/* Five rows around a pixel. Multiplied by `sign`, brighter values are higher. */
struct window {
    global const float *rows[5];
    int column, column_count;
    float sign;
};

struct window window_create(const struct image_view *view, int frame, int row, int column,
                            float sign)
{
    struct window window = {.column = column, .column_count = view->column_count, .sign = sign};
#pragma unroll
    for (int y = -2; y <= 2; y++) {
        const bool reflects_to_self = reflect_index(row + y, view->first_row, view->end_row) == row;
        const int source_row =
            reflect_index(row + (reflects_to_self ? y / 2 : y), view->first_row, view->end_row);
        window.rows[y + 2] = image_view_get_row(view, frame, source_row);
    }
    return window;
}

float window_load(const struct window *window, int x, int y)
{
    return window->sign *
           window->rows[y + 2][reflect_index(window->column + x, 0, window->column_count)];
}

/* The ring's second brightest pixel, and its mean without the brightest. */
float2 measure_ring(const struct window *window)
{
    float brightest = -INFINITY, second_brightest = -INFINITY, sum = 0;
#pragma unroll
    for (int i = 0; i < 25; i++) {
        const int x = i % 5 - 2, y = i / 5 - 2;
        if (x * x != 4 && y * y != 4)
            continue;
        /* On a detector of one row, above and below are the pixel itself. */
        const float value = x == 0 && window->rows[y + 2] == window->rows[2]
                                ? window_load(window, y, 0)
                                : window_load(window, x, y);
        const float lower = fmin(value, brightest);
        sum += i ? lower : 0;
        second_brightest = fmax(second_brightest, lower);
        brightest = fmax(brightest, value);
    }
    return (float2)(second_brightest, sum / 15);
}

/* Comparing with most second differences nearby is comparing with their median. */
bool exceeds_noise(const struct window *window, float excess)
{
    int votes = 0;
#pragma unroll
    for (int y = -1; y <= 1; y++) {
        float previous = window_load(window, -NOISE_RADIUS - 1, y);
        float current = window_load(window, -NOISE_RADIUS, y);
#pragma unroll
        for (int x = -NOISE_RADIUS; x <= NOISE_RADIUS; x++) {
            const float next = window_load(window, x + 1, y);
            votes += excess > NOISE_FACTOR * fabs(previous - 2 * current + next) ? 1 : -1;
            previous = current;
            current = next;
        }
    }
    return votes > 0;
}

float get_median3(float a, float b, float c)
{
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

float get_median9(const struct window *window)
{
    float max_of_minima = -INFINITY, min_of_maxima = INFINITY, medians[3];
#pragma unroll
    for (int y = -1; y <= 1; y++) {
        const float a = window_load(window, -1, y), b = window_load(window, 0, y);
        const float c = window_load(window, 1, y);
        max_of_minima = fmax(max_of_minima, fmin(fmin(a, b), c));
        min_of_maxima = fmin(min_of_maxima, fmax(fmax(a, b), c));
        medians[y + 1] = get_median3(a, b, c);
    }
    return get_median3(max_of_minima, get_median3(medians[0], medians[1], medians[2]),
                       min_of_maxima);
}

/* A difference of attenuations is already relative. */
bool exceeds_contrast(float sign, float excess, float level, float contrast)
{
    return excess > contrast * (sign < 0 ? 1 : fabs(level));
}

bool is_distinct(const struct window *window, float excess, float level)
{
    return exceeds_contrast(window->sign, excess, level, MIN_CONTRAST);
}

/* The pixel's value, or a zinger's replacement. Most pixels return at each test. */
float filter_pixel(const struct window *window, float value)
{
    const float side_level = fmin(window_load(window, -2, 0), window_load(window, 2, 0));
    if (!is_distinct(window, value - side_level, side_level))
        return value;
    const float2 ring = measure_ring(window);
    const float height = value - ring.x, excess = height - (ring.x - ring.y);
    if (!is_distinct(window, excess, ring.x) || !exceeds_noise(window, excess))
        return value;
    const float median = get_median9(window);
    return value - median > 0.5f * height ? median : value;
}

/* A gamma spot is up to SPOT_SIZE pixels wide. So is a pore, but a pore is also in the previous
 * projections, within the distance that the rotation can have moved it. Two are searched, because
 * one may have another spot nearby. */

/* These two as in src/preprocess/outliers.c. */
#define SPOT_SIZE 5
#define HISTORY_LENGTH 2

#define MIN_SPOT_CONTRAST 0.05f
#define MIN_FIRST_SPOT_CONTRAST 0.25f /* in the first projection, which has no previous one */

struct pixel {
    const struct image_view *view;
    int frame, row, column;
    float sign;
};

bool pixel_has_neighbor(const struct pixel *pixel, int x, int y)
{
    return pixel->column + x >= 0 && pixel->column + x < pixel->view->column_count &&
           pixel->row + y >= pixel->view->first_row && pixel->row + y < pixel->view->end_row;
}

float pixel_load_neighbor(const struct pixel *pixel, int x, int y)
{
    return pixel->sign *
           image_view_get_row(pixel->view, pixel->frame, pixel->row + y)[pixel->column + x];
}

/* The mean of those of the neighbours at (x, y) and (-x, -y) that exist. */
float average_sides(const struct pixel *pixel, int x, int y, float default_value)
{
    const int after = pixel_has_neighbor(pixel, x, y) ? 1 : -1;
    const int before = pixel_has_neighbor(pixel, -x, -y) ? -1 : 1;
    if (after < before)
        return default_value;
    return 0.5f * (pixel_load_neighbor(pixel, before * x, before * y) +
                   pixel_load_neighbor(pixel, after * x, after * y));
}

/* The second brightest pixel of the square at distance SPOT_SIZE. At the detector's edges it is the
 * brightest, because a line may cross the rest of the square only once. */
float compute_spot_ring_level(const struct pixel *pixel)
{
    float brightest = -INFINITY, second_brightest = -INFINITY;
    int count = 0;
    for (int y = -SPOT_SIZE; y <= SPOT_SIZE; y++)
        for (int x = -SPOT_SIZE; x <= SPOT_SIZE; x += abs(y) == SPOT_SIZE ? 1 : 2 * SPOT_SIZE) {
            if (!pixel_has_neighbor(pixel, x, y))
                continue;
            const float value = pixel_load_neighbor(pixel, x, y);
            second_brightest = fmax(second_brightest, fmin(value, brightest));
            brightest = fmax(brightest, value);
            count++;
        }
    return count == 0 ? INFINITY : count < 8 * SPOT_SIZE ? brightest : second_brightest;
}

/* Searches `column_radius` columns and one row on each side. */
bool has_peak_nearby(const struct pixel *pixel, int column_radius, float min_height)
{
    for (int y = -1; y <= 1; y++)
        for (int x = -column_radius; x <= column_radius; x++) {
            if (!pixel_has_neighbor(pixel, x, y))
                continue;
            struct pixel neighbor = *pixel;
            neighbor.row += y;
            neighbor.column += x;
            const float value = pixel_load_neighbor(&neighbor, 0, 0);
            if (value - average_sides(&neighbor, SPOT_SIZE, 0, value) > min_height)
                return true;
        }
    return false;
}

/* The same pixel in the frame that is `lag` earlier, or in the scan's first projection. */
struct pixel get_earlier_pixel(const struct pixel *pixel, const struct image_view *history,
                               int projection, int lag)
{
    struct pixel earlier = *pixel;
    earlier.frame -= min(lag, projection);
    if (earlier.frame < 0) {
        earlier.view = history;
        earlier.frame += HISTORY_LENGTH;
    }
    return earlier;
}

/* `value`, or its replacement if it is part of a spot. The noise is measured in the previous
 * projection, where the spot does not add to it. */
float filter_spot(const struct pixel *pixel, const struct image_view *history, int projection,
                  global const int *search_radii, float value)
{
    const float level = compute_spot_ring_level(pixel), height = value - level;
    if (!exceeds_contrast(pixel->sign, height, level,
                          projection == 0 ? MIN_FIRST_SPOT_CONTRAST : MIN_SPOT_CONTRAST))
        return value;
    const struct pixel previous = get_earlier_pixel(pixel, history, projection, 1);
    const struct window window =
        window_create(previous.view, previous.frame, previous.row, previous.column, previous.sign);
    if (!exceeds_noise(&window, height))
        return value;
    bool is_persistent = projection > 0;
    for (int lag = 1, radius = 0; is_persistent && lag <= min(HISTORY_LENGTH, projection); lag++) {
        const struct pixel earlier = get_earlier_pixel(pixel, history, projection, lag);
        radius += search_radii[projection - lag + 1];
        is_persistent = has_peak_nearby(&earlier, radius, 0.5f * height);
    }
    if (is_persistent)
        return value;
    const float horizontal = average_sides(pixel, SPOT_SIZE, 0, level);
    const float vertical = average_sides(pixel, 0, SPOT_SIZE, horizontal);
    return projection == 0 ? 0.5f * (horizontal + vertical)
                           : get_median3(horizontal, vertical, window_load(&window, 0, 0));
}

/* For a flat or a dark, as one frame of counts. */
kernel void replace_zingers(IMAGE_VIEW_PARAMETERS(source), IMAGE_VIEW_PARAMETERS(destination))
{
    const struct image_view source = IMAGE_VIEW(source), destination = IMAGE_VIEW(destination);
    const int column = get_global_id(0), row = destination.first_row + get_global_id(1);
    if (column >= destination.column_count)
        return;
    const struct window window = window_create(&source, 0, row, column, 1);
    image_view_store(&destination, 0, row, column,
                     filter_pixel(&window, window_load(&window, 0, 0)));
}

/* `history` holds the projections before the source's first, with the source's rows. `search_radii`
 * is by projection. */
kernel void replace_outliers(IMAGE_VIEW_PARAMETERS(source), IMAGE_VIEW_PARAMETERS(history),
                             int first_projection, global const int *search_radii,
                             int is_attenuation, PIXEL_COUNTERS_PARAMETERS,
                             IMAGE_VIEW_PARAMETERS(destination))
{
    const struct image_view source = IMAGE_VIEW(source), destination = IMAGE_VIEW(destination);
    const struct image_view history = IMAGE_VIEW(history);
    const struct pixel_counters pixel_counters = PIXEL_COUNTERS;
    const int column = get_global_id(0), row = destination.first_row + get_global_id(1);
    const int first = get_global_id(2) * FRAMES_PER_ITEM;
    if (column >= destination.column_count)
        return;
    const float sign = is_attenuation ? -1 : 1;
    struct window window = window_create(&source, first, row, column, sign);
    struct pixel pixel = {&source, first, row, column, sign};
    const struct pixel last = get_earlier_pixel(&pixel, &history, first_projection + first, 1);
    const struct pixel second_last =
        get_earlier_pixel(&pixel, &history, first_projection + first, 2);
    float2 earlier_values =
        (float2)(pixel_load_neighbor(&last, 0, 0), pixel_load_neighbor(&second_last, 0, 0));

    uint replaced_count = 0;
#pragma unroll 1
    for (; pixel.frame < min(first + FRAMES_PER_ITEM, destination.frame_count); pixel.frame++) {
        const int projection = first_projection + pixel.frame;
        const float value = window_load(&window, 0, 0);
        const float earlier_value = fmin(earlier_values.x, earlier_values.y);
        float filtered = filter_pixel(&window, value);
        if (projection == 0 ||
            exceeds_contrast(sign, filtered - earlier_value, earlier_value, MIN_SPOT_CONTRAST))
            filtered = filter_spot(&pixel, &history, projection, search_radii, filtered);
        earlier_values = (float2)(value, earlier_values.x);
        replaced_count += filtered != value;
        image_view_store(&destination, pixel.frame, row, column, sign * filtered);
#pragma unroll
        for (int y = 0; y < 5; y++)
            window.rows[y] += source.frame_stride;
    }
    pixel_counters_add(&pixel_counters, COUNTER_OUTLIERS, row, replaced_count);
}

kernel void update_history(IMAGE_VIEW_PARAMETERS(source), IMAGE_VIEW_PARAMETERS(history))
{
    const struct image_view source = IMAGE_VIEW(source), history = IMAGE_VIEW(history);
    const int column = get_global_id(0), row = source.first_row + get_global_id(1);
    if (column >= source.column_count)
        return;
    for (int i = 0; i < HISTORY_LENGTH; i++) {
        const int frame = source.frame_count - HISTORY_LENGTH + i;
        image_view_get_row(&history, i, row)[column] =
            frame < 0 ? image_view_get_row(&history, frame + HISTORY_LENGTH, row)[column]
                      : image_view_get_row(&source, frame, row)[column];
    }
}
