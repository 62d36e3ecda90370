sources += files(
  'baseline.cpp',
  'benchmark_program.cpp',
  'execute.cpp',
  'secrets.cpp',
)
