sources += files(
  'baseline.cpp',
  'benchmark_program.cpp',
  'execute.cpp',
  'quarantine_review.cpp',
)
