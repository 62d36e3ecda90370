sources += files(
  'baseline.cpp',
  'benchmark_program.cpp',
  'execute.cpp',
  'local_run.cpp',
  'quarantine_review.cpp',
  'tally.cpp',
)
