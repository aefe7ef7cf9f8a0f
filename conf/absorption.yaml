# Absorption contrast at full resolution, without zingers and rings.
#   tomolith reconstruct absorption.yaml -i scan.h5
geometry:
  center: auto        # or a column, such as 1030.75
preprocess:
  outliers: median
  stripes: all
reconstruction:
  filter: ramp        # shepp-logan or hann for a noisy scan
  mask: circle
