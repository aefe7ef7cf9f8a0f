# A large scan on several GPUs and a parallel file system: each rank reads and writes for itself.
#   mpirun -n 4 --bind-to none tomolith reconstruct cluster.yaml -i scan.h5
input:
  read: each
output:
  layout: parts
device:
  type: gpu           # fail, rather than use the CPU, on a node that shows no GPU
  host_memory: auto   # or a size for each rank, such as 32G
