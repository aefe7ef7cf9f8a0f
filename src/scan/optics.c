#include "scan/optics.h"

#include "base/text.h"

static struct quantity resolve_quantity(struct quantity quantity, const struct setting *setting,
                                        const char *key)
{
    if (setting->state == SETTING_GIVEN) {
        quantity.value = setting->value;
        text_format(quantity.source, sizeof quantity.source, "%s", key);
    }
    return quantity;
}

struct optics optics_resolve(const struct scan *scan, const struct job *job)
{
    return (struct optics){
        resolve_quantity(scan->pixel_size, &job->geometry.pixel_size, "geometry.pixel_size"),
        resolve_quantity(scan->energy, &job->preprocess.phase.energy, "preprocess.phase.energy"),
        resolve_quantity(scan->distance, &job->preprocess.phase.distance,
                         "preprocess.phase.distance")};
}
