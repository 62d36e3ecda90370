subdir('fixtures')
subdir('driver')
if has_cuda
  subdir('benchmarks')
  subdir('kernels')
endif
