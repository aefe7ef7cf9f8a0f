# Propagation-based phase contrast of a sample of one material, by Paganin's method.
#   tomolith reconstruct phase-contrast.yaml -i scan.h5
# To choose delta_beta by eye:
#   tomolith sweep phase-contrast.yaml -i scan.h5 \
#       --key preprocess.phase.delta_beta --values 50,100,200,400
geometry:
  pixel_size:         # micrometres at the sample; needed if the file does not have it
preprocess:
  outliers: median
  stripes: all
  phase:
    method: paganin
    delta_beta: 200   # depends on the material and the energy; larger values smooth more
    energy:           # keV; needed if the file does not have it
    distance:         # millimetres from sample to detector; likewise
reconstruction:
  mask: circle
