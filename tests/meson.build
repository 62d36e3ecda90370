if get_option('tests')
  subdir('fixtures')
  subdir('driver')
  if has_cuda
    subdir('kernels')
  endif
endif
if get_option('benchmarks') and has_cuda
  subdir('benchmarks')
endif
