/* One slice of a batch; mirrors struct slice_entry in sinogram_slab.h. */
typedef struct {
    int sinogram_index; /* relative to the batch's first */
    int output_index;   /* within the batch */
    int center_integer;
    float center_fraction;
} slice_entry;
