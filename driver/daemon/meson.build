sources += files(
  'depot.cpp',
  'gate.cpp',
  'join_records.cpp',
  'joined_run.cpp',
  'joined_runs.cpp',
  'metrics.cpp',
  'notices.cpp',
  'queue.cpp',
  'redos.cpp',
  'submission.cpp',
)
