# The driver finds the plugin beside itself in a build folder, and beside the probe once installed.
foreach module : [
  '__init__',
  'closing',
  'code_kinds',
  'copies',
  'coverage',
  'entry',
  'garbage',
  'groups',
  'hazards',
  'jit',
  'link',
  'listing',
  'outline',
  'output',
  'reports',
  'running',
  'session',
  'tracer',
  'tracing',
  'workers',
]
  configure_file(input: module + '.py', output: '@PLAINNAME@', copy: true, install_dir: 'lib/gpu-testd/gpu_testd_pytest')
endforeach
