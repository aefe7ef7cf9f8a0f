# A full turn with the axis near one edge of the detector, as 16-bit TIFF slices of twice its width.
#   tomolith reconstruct half-acquisition.yaml -i scan.h5 -o slices
geometry:
  center: auto
  field_of_view: extended
preprocess:
  stripes: all
reconstruction:
  mask: circle
output:
  format: tiff
  dtype: uint16
  range: auto         # give [low, high] to compare grey values between scans
