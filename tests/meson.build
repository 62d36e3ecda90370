if get_option('tests')
  # A pattern and a reason for the programs that this host cannot build. A test that lacks any other program fails.
  left_out = []
  if not has_cuda
    foreach pattern : ['*_gpu', 'kernels/examples/*', 'tests/kernels/*', 'tests/benchmarks/*']
      left_out += pattern + ' there is no CUDA compiler'
    endforeach
  endif
  if not node.found()
    left_out += 'driver/dashboard/* the dashboard is off, or there is no Node.js 26'
  endif
  subdir('fixtures')
  subdir('driver')
  subdir('fuzz')
  if has_cuda
    subdir('kernels')
  endif
  configure_file(input: 'left_out.txt.in', output: 'left_out.txt', configuration: {'lines': '\n'.join(left_out)})
endif
if get_option('benchmarks')
  executable('slurm_balance', 'benchmarks/slurm_balance.cpp', dependencies: core, override_options: quick)
  executable('http_load', 'benchmarks/http_load.cpp', dependencies: threads, build_by_default: false)
  executable('store_scale', 'benchmarks/store_scale.cpp', dependencies: core, override_options: quick)
  if has_cuda
    subdir('benchmarks')
  endif
endif
