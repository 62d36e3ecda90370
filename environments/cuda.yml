# The CUDA toolkit, and the newest host compiler that its nvcc accepts. scripts/setup creates it in .env/cuda.
name: gpu-testd-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  # What 13.0 builds runs on every driver of CUDA 13.
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-driver-dev
  - cuda-nvtx-dev
  - gxx=15
  - sysroot_linux-64=2.28
