kernel void bin_frames(IMAGE_VIEW_PARAMETERS(source), int binning,
                       IMAGE_VIEW_PARAMETERS(destination))
{
    const struct image_view source = IMAGE_VIEW(source), destination = IMAGE_VIEW(destination);
    const int column = get_global_id(0), row = destination.first_row + get_global_id(1);
    const int frame = get_global_id(2);
    if (column >= destination.column_count)
        return;
    float sum = 0;
    for (int y = 0; y < binning; y++) {
        global const float *line =
            image_view_get_row(&source, frame, row * binning + y) + column * binning;
        for (int x = 0; x < binning; x++)
            sum += line[x];
    }
    image_view_store(&destination, frame, row, column, sum / (binning * binning));
}
