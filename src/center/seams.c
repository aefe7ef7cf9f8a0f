#include "center/seams.h"

#include "base/order.h"
#include "scan/angles.h"

#include <math.h>
#include <stdlib.h>

constexpr int INTERPOLATION_VIEWS = 3;
constexpr int MIN_SEAM_VIEWS = 6;
constexpr int MAX_REFERENCE_VIEWS = 128;

/* How far a point at the detector's edge moves between views, in pixels. */
constexpr double EXACT_MATCH_MOTION = 0.05;
constexpr double MIN_DISTINCT_MOTION = 0.4;
/* Radians. Further from a seam, a sample wider than the detector adds more error than the views
 * remove. */
constexpr double MAX_SEAM_ANGLE = 0.15;

struct view {
    double angle; /* 0 to 2 pi */
    size_t projection;
    size_t opposite;    /* the view nearest to half a turn later */
    double angle_error; /* the angular distance of that view from the opposite angle */
    bool has_opposite;  /* the opposite angle lies within the scan */
};

struct sorted_views {
    struct view *views; /* by angle */
    size_t count;
    double half_width; /* half the detector's width */
};

static double get_angle_difference(double start, double end)
{
    return remainder(end - start, 2 * M_PI);
}

static double wrap_angle(double angle)
{
    return angle - 2 * M_PI * floor(angle / (2 * M_PI));
}

/* The first view at or after `angle`, cyclically. */
static size_t find_first_view(const struct sorted_views *sorted, double angle)
{
    size_t low = 0, high = sorted->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (sorted->views[middle].angle < angle)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted->count ? low : 0;
}

static size_t get_adjacent_view(const struct sorted_views *sorted, size_t view, bool is_forward)
{
    return is_forward ? (view + 1 < sorted->count ? view + 1 : 0)
                      : (view ? view : sorted->count) - 1;
}

static void find_opposites(struct sorted_views *sorted)
{
    /* Wider than any step of a usable scan, narrower than the gap of a half turn. */
    const double max_step = M_PI / 8;
    for (size_t i = 0; i < sorted->count; i++) {
        struct view *view = &sorted->views[i];
        const double target = wrap_angle(view->angle + M_PI);
        const size_t after = find_first_view(sorted, target),
                     before = get_adjacent_view(sorted, after, false);
        const double ahead = wrap_angle(sorted->views[after].angle - target);
        const double behind = wrap_angle(target - sorted->views[before].angle);
        view->opposite = ahead <= behind ? after : before;
        view->angle_error = fmin(ahead, behind);
        view->has_opposite = ahead + behind < max_step ||
                             view->angle_error * sorted->half_width < EXACT_MATCH_MOTION;
    }
}

/* Collects views outwards from `start`, skipping repeated angles. Returns their count. */
static size_t collect_views(const struct sorted_views *sorted, size_t start, double origin,
                            size_t max_count, size_t *projections, double *angles)
{
    const double first = sorted->views[start].angle;
    size_t next[2] = {get_adjacent_view(sorted, start, false),
                      get_adjacent_view(sorted, start, true)};
    double last_distances[2] = {0, 0};
    projections[0] = sorted->views[start].projection;
    angles[0] = get_angle_difference(origin, first);
    size_t count = 1;
    for (size_t visited_count = 1; count < max_count && visited_count < sorted->count;
         visited_count++) {
        const double distances[2] = {wrap_angle(first - sorted->views[next[0]].angle),
                                     wrap_angle(sorted->views[next[1]].angle - first)};
        const bool is_forward = distances[1] <= distances[0];
        if (distances[is_forward] > MAX_SEAM_ANGLE && count >= MIN_SEAM_VIEWS)
            break;
        if ((distances[is_forward] - last_distances[is_forward]) * sorted->half_width >=
            MIN_DISTINCT_MOTION) {
            last_distances[is_forward] = distances[is_forward];
            projections[count] = sorted->views[next[is_forward]].projection;
            angles[count++] = get_angle_difference(origin, sorted->views[next[is_forward]].angle);
        }
        next[is_forward] = get_adjacent_view(sorted, next[is_forward], is_forward);
    }
    return count;
}

/* Until assign_image_indices, a seam's image_indices are projection indices. */
static struct seam create_seam(const struct sorted_views *sorted, size_t view, size_t max_count)
{
    const struct view *anchor = &sorted->views[view];
    struct seam seam;
    seam.view_count = size_min(collect_views(sorted, view, anchor->angle, max_count,
                                             seam.image_indices[0], seam.angles[0]),
                               collect_views(sorted, anchor->opposite, anchor->angle + M_PI,
                                             max_count, seam.image_indices[1], seam.angles[1]));
    return seam;
}

static size_t find_best_match(const struct sorted_views *sorted, const size_t *candidates,
                              struct range part)
{
    size_t best = candidates[part.first];
    for (size_t i = part.first; i < part.end; i++)
        if ((sorted->views[best].angle_error - sorted->views[candidates[i]].angle_error) *
                sorted->half_width >
            1e-3)
            best = candidates[i];
    return best;
}

static void select_multiple_seams(struct seam_list *seams, const struct sorted_views *sorted,
                                  const size_t *candidates, size_t count, size_t max_count,
                                  size_t view_count)
{
    size_t exact_count = 0;
    for (size_t i = 0; i < count; i++)
        exact_count +=
            sorted->views[candidates[i]].angle_error * sorted->half_width < EXACT_MATCH_MOTION;
    const size_t views_per_side = 2 * exact_count > count ? 1 : INTERPOLATION_VIEWS;
    const size_t seam_count =
        size_clamp(size_min(view_count / 2, count) / views_per_side, 1, max_count);
    for (size_t i = 0; i < seam_count; i++) {
        const struct range sector = {i * count / seam_count,
                                     (2 * i + 1) * count / (2 * seam_count)};
        seams->items[i] =
            create_seam(sorted, find_best_match(sorted, candidates, sector), views_per_side);
    }
    seams->count = seam_count;
    seams->reference_view_count = 2 * seam_count;
    for (size_t i = 0; i < 2 * seam_count; i++)
        seams->reference_views[i] = seams->items[i % seam_count].image_indices[i / seam_count][0];
}

static void select_single_seam(struct seam_list *seams, const struct sorted_views *sorted,
                               size_t *work, size_t view_count)
{
    for (size_t i = 0; i < sorted->count; i++)
        work[i] = i;
    const size_t anchor = find_best_match(sorted, work, (struct range){0, sorted->count});
    const size_t views_per_side = size_clamp(view_count / 4, MIN_SEAM_VIEWS, SEAM_MAX_VIEWS);
    seams->items[seams->count++] = create_seam(sorted, anchor, views_per_side);
    const size_t count =
        size_min(size_min(view_count - 2 * views_per_side, MAX_REFERENCE_VIEWS), sorted->count);
    seams->reference_view_count = count;
    for (size_t i = 0; i < count; i++) {
        const size_t view = anchor + (2 * i + 1) * sorted->count / (2 * count);
        seams->reference_views[i] = sorted->views[view % sorted->count].projection;
    }
}

static void for_each_image_index(struct seam_list *seams,
                                 void (*visit)(struct seam_list *, size_t *))
{
    for (struct seam *seam = seams->items; seam < seams->items + seams->count; seam++)
        for (size_t i = 0; i < 2 * seam->view_count; i++)
            visit(seams, &seam->image_indices[i % 2][i / 2]);
    for (size_t i = 0; i < seams->reference_view_count; i++)
        visit(seams, &seams->reference_views[i]);
}

static void append_projection(struct seam_list *seams, size_t *image_index)
{
    seams->projections[seams->projection_count++] = *image_index;
}

static void convert_to_image_index(struct seam_list *seams, size_t *image_index)
{
    const size_t *found = bsearch(image_index, seams->projections, seams->projection_count,
                                  sizeof *image_index, compare_sizes);
    *image_index = (size_t)(found - seams->projections);
}

static void assign_image_indices(struct seam_list *seams)
{
    size_t *projections = seams->projections, distinct_count = 0;
    for_each_image_index(seams, append_projection);
    qsort(projections, seams->projection_count, sizeof *projections, compare_sizes);
    for (size_t i = 0; i < seams->projection_count; i++)
        if (i == 0 || projections[i] != projections[distinct_count - 1])
            projections[distinct_count++] = projections[i];
    seams->projection_count = distinct_count;
    for_each_image_index(seams, convert_to_image_index);
}

bool seam_list_select(struct seam_list *seams, const struct scan *scan, size_t max_count,
                      size_t view_count, struct error *error)
{
    struct sorted_views sorted = {.count = scan_get_projection_count(scan),
                                  .half_width = (double)scan->column_count / 2};
    const size_t max_reference_views = 2 * max_count + MAX_REFERENCE_VIEWS;
    sorted.views = allocate_array(sorted.count, sizeof *sorted.views, error);
    struct indexed_angle *angles = allocate_array(sorted.count, sizeof *angles, error);
    size_t *candidates = allocate_array(sorted.count, sizeof *candidates, error);
    *seams = (struct seam_list){
        .items = allocate_array(max_count, sizeof *seams->items, error),
        .projections = allocate_array(2 * max_count * SEAM_MAX_VIEWS + max_reference_views,
                                      sizeof(size_t), error),
        .reference_views = allocate_array(max_reference_views, sizeof(size_t), error)};
    const bool ok = sorted.views && angles && candidates && seams->items && seams->projections &&
                    seams->reference_views;
    if (ok) {
        for (size_t i = 0; i < sorted.count; i++)
            angles[i] = (struct indexed_angle){wrap_angle(scan->angles[i]), i};
        angles_sort(angles, sorted.count);
        for (size_t i = 0; i < sorted.count; i++)
            sorted.views[i] =
                (struct view){.angle = angles[i].angle, .projection = angles[i].index};
        find_opposites(&sorted);
        size_t count = 0;
        for (size_t i = 0; i < sorted.count; i++)
            if (sorted.views[i].has_opposite && sorted.views[i].angle < M_PI)
                candidates[count++] = i;
        if (count >= 8 && count >= sorted.count / 8)
            select_multiple_seams(seams, &sorted, candidates, count, max_count, view_count);
        else
            select_single_seam(seams, &sorted, candidates, view_count);
        assign_image_indices(seams);
    }
    free(sorted.views);
    free(angles);
    free(candidates);
    return ok;
}

void seam_list_destroy(struct seam_list *seams)
{
    free(seams->items);
    free(seams->projections);
    free(seams->reference_views);
    *seams = (struct seam_list){};
}
