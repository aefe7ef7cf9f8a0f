# An HDF5 file in no known layout. Change the paths to those that h5ls -r shows.
#   tomolith reconstruct custom-layout.yaml -i scan.h5
input:
  data: /measurement/frames
  flats: flats.h5::/measurement/frames   # a file beside this one
  darks: none
geometry:
  angle_range: [0, 179.9]                # of the first and the last projection
  pixel_size: 1.625                      # micrometres at the sample
