if get_option('tests')
  subdir('fixtures')
  subdir('driver')
  subdir('fuzz')
  if has_cuda
    subdir('kernels')
  endif
endif
if get_option('benchmarks')
  executable('slurm_balance', 'benchmarks/slurm_balance.cpp', dependencies: core, build_by_default: false)
  executable('http_load', 'benchmarks/http_load.cpp', dependencies: threads, build_by_default: false)
  executable('store_scale', 'benchmarks/store_scale.cpp', dependencies: core, build_by_default: false)
  if has_cuda
    subdir('benchmarks')
  endif
endif
