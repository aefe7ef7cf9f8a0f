/* The direct mode of ccache 4.7 does not track embedded files. Mentioning __TIME__ disables it. */
#include "device/sources.h"

#define NAMED(file) .name = (file), .line_directive = "#line 1 \"" file "\"\n"

/* clang-format off */
const struct kernel_source kernel_sources[] = {
    {NAMED("backproject.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/backproject.cl" suffix(, 0)
    }},
    {NAMED("backproject_local.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/backproject_local.cl" suffix(, 0)
    }},
    {NAMED("backproject_tensor.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/backproject_tensor.cl" suffix(, 0)
    }},
    {NAMED("backproject_vector.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/backproject_vector.cl" suffix(, 0)
    }},
    {NAMED("binning.cl"), .text = (const unsigned char[]){
        #embed "preprocess/binning.cl" suffix(, 0)
    }},
    {NAMED("correct.cl"), .text = (const unsigned char[]){
        #embed "preprocess/correct.cl" suffix(, 0)
    }},
    {NAMED("filter.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/filter.cl" suffix(, 0)
    }},
    {NAMED("image_view.cl"), .text = (const unsigned char[]){
        #embed "common/image_view.cl" suffix(, 0)
    }},
    {NAMED("gridding.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/gridding.cl" suffix(, 0)
    }},
    {NAMED("outliers.cl"), .text = (const unsigned char[]){
        #embed "preprocess/outliers.cl" suffix(, 0)
    }},
    {NAMED("pack.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/pack.cl" suffix(, 0)
    }},
    {NAMED("phase.cl"), .text = (const unsigned char[]){
        #embed "preprocess/phase.cl" suffix(, 0)
    }},
    {NAMED("flat_field.cl"), .text = (const unsigned char[]){
        #embed "preprocess/flat_field.cl" suffix(, 0)
    }},
    {NAMED("samples.cl"), .text = (const unsigned char[]){
        #embed "common/samples.cl" suffix(, 0)
    }},
    {NAMED("slice.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/slice.cl" suffix(, 0)
    }},
    {NAMED("projection_fft.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/projection_fft.cl" suffix(, 0)
    }},
    {NAMED("stripes_blurred.cl"), .text = (const unsigned char[]){
        #embed "stripes/stripes_blurred.cl" suffix(, 0)
    }},
    {NAMED("stripes_dense.cl"), .text = (const unsigned char[]){
        #embed "stripes/stripes_dense.cl" suffix(, 0)
    }},
    {NAMED("stripes_full.cl"), .text = (const unsigned char[]){
        #embed "stripes/stripes_full.cl" suffix(, 0)
    }},
    {NAMED("stripes_partial.cl"), .text = (const unsigned char[]){
        #embed "stripes/stripes_partial.cl" suffix(, 0)
    }},
    {NAMED("stripes_sorting.cl"), .text = (const unsigned char[]){
        #embed "stripes/stripes_sorting.cl" suffix(, 0)
    }},
    {NAMED("stripes_profiles.cl"), .text = (const unsigned char[]){
        #embed "stripes/stripes_profiles.cl" suffix(, 0)
    }},
    {NAMED("tilt.cl"), .text = (const unsigned char[]){
        #embed "preprocess/tilt.cl" suffix(, 0)
    }},
    {NAMED("quantizer.cl"), .text = (const unsigned char[]){
        #embed "reconstruct/quantizer.cl" suffix(, 0)
    }},
    {},
};
/* clang-format on */
