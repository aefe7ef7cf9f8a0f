#include "center/consistency.h"

#include "center/range_check.h"
#include "center/turn_check.h"
#include "input/signal_check.h"

bool consistency_check_run(enum consistency_check check, const struct context *context,
                           const struct frame_source *source, const struct job_input *input,
                           struct error *error)
{
    if (check == CONSISTENCY_SIGNAL)
        return signal_check_run(source, input, error);
    if (input->tolerate & TOLERATE_INCONSISTENT_VIEWS)
        return true;
    const struct center_search search = {
        .pool = context->pool, .scan = source->scan, .signal = input->signal, .source = source};
    return check == CONSISTENCY_TURNS ? turn_check_run(&search, error)
                                      : range_check_run(&search, error);
}
