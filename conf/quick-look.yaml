# A small volume and its preview image, to check a scan while the sample is still mounted.
#   tomolith reconstruct quick-look.yaml -i scan.h5 -o look.h5
input:
  binning: 4
reconstruction:
  filter: shepp-logan
  mask: circle
output:
  dtype: uint8
  preview: true       # look.png
