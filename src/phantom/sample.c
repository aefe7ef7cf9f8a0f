#include "phantom/sample.h"

#include <math.h>
#include <string.h>

/* Lengths are in units of the sample's radius, and values add up where ellipsoids overlap. */
struct ellipsoid {
    double value;
    double x, y, z;
    double a, b, c; /* semi-axes: c along z, and a rotated from x towards y by `rotation` */
    double rotation;
};

/* The first is longer than any detector is high, so that it intersects every row. */
static const struct ellipsoid ELLIPSOIDS[] = {
    {0.5, 0.02, -0.03, 0.05, 0.9, 0.78, 2.0, 0.3},   {0.6, 0.35, 0.2, 0.1, 0.25, 0.12, 0.6, 1.0},
    {-0.3, -0.35, 0.1, -0.15, 0.2, 0.32, 0.75, 0.4}, {0.9, 0.05, -0.5, 0.02, 0.1, 0.08, 0.3, 2.0},
    {0.4, -0.1, 0.55, -0.04, 0.06, 0.06, 0.12, 0},   {1.5, 0.6, -0.2, 0.01, 0.02, 0.015, 0.08, 0.7},
    {-0.5, 0.1, -0.12, -0.02, 0.08, 0.03, 0.2, 2.6}, {0.7, -0.3, -0.4, 0.65, 0.14, 0.09, 0.33, 1.4},
    {1.0, 0.42, -0.3, -0.7, 0.07, 0.11, 0.35, 0.2},  {0.5, 0.15, 0.45, 0.9, 0.1, 0.05, 0.25, 2.2},
    {-0.4, 0.12, 0.35, -0.85, 0.12, 0.08, 0.3, 0.9},
};

/* A coordinate that changes linearly along a detector row. */
struct linear_coordinate {
    double start, step;
};

static double degrees_to_radians(double degrees)
{
    return degrees * M_PI / 180;
}

double sample_get_angle_degrees(const struct phantom *phantom, size_t projection)
{
    return phantom->angle_range * (double)projection / (double)phantom->angle_count;
}

static struct linear_coordinate normalize_coordinate(struct linear_coordinate coordinate,
                                                     double origin, double unit)
{
    return (struct linear_coordinate){(coordinate.start - origin) / unit, coordinate.step / unit};
}

/* A ray's chord is proportional to sqrt(1 - u^2 - v^2), where (u, v) is its position within the
 * ellipsoid's projection. Along a row, that is a half ellipse. */
static void add_ellipsoid(const struct ellipsoid *shape, double angle,
                          struct linear_coordinate transverse, struct linear_coordinate axial,
                          size_t column_count, float *attenuation)
{
    const double half_width =
        hypot(shape->a * cos(angle + shape->rotation), shape->b * sin(angle + shape->rotation));
    const struct linear_coordinate u =
        normalize_coordinate(transverse, shape->x * cos(angle) - shape->y * sin(angle), half_width);
    const struct linear_coordinate v = normalize_coordinate(axial, shape->z, shape->c);
    const double slope = hypot(u.step, v.step);
    const double center_distance = (u.start * v.step - v.start * u.step) / slope;
    if (fabs(center_distance) >= 1)
        return;

    const double center_column = -(u.start * u.step + v.start * v.step) / (slope * slope);
    const double half_chord = sqrt(1 - center_distance * center_distance) / slope;
    const float height = (float)(2 * shape->value * shape->a * shape->b / half_width * slope);
    const int first = (int)fmin(fmax(ceil(center_column - half_chord), 0), (double)column_count);
    const int end = (int)fmin(fmax(floor(center_column + half_chord) + 1, 0), (double)column_count);
    for (int column = first; column < end; column++) {
        const double offset = column - center_column;
        attenuation[column] +=
            height * sqrtf(fabsf((float)(half_chord * half_chord - offset * offset)));
    }
}

void sample_project(const struct phantom *phantom, size_t projection, size_t row,
                    float *attenuation)
{
    const double radius = phantom->scale * (double)phantom->column_count / 2;
    const double length = fmax(radius, (double)phantom->row_count / 2);
    const double tilt = degrees_to_radians(phantom->tilt);
    const double x = -phantom->center, y = (double)row - (double)(phantom->row_count - 1) / 2;
    const struct linear_coordinate transverse = {x * cos(tilt) - y * sin(tilt), cos(tilt)};
    const struct linear_coordinate axial = {x * sin(tilt) + y * cos(tilt), sin(tilt)};

    memset(attenuation, 0, phantom->column_count * sizeof *attenuation);
    for (size_t i = 0; i < COUNT_OF(ELLIPSOIDS); i++)
        add_ellipsoid(&ELLIPSOIDS[i],
                      degrees_to_radians(sample_get_angle_degrees(phantom, projection)),
                      normalize_coordinate(transverse, 0, radius),
                      normalize_coordinate(axial, 0, length), phantom->column_count, attenuation);
}
