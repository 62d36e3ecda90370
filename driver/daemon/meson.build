sources += files(
  'depot.cpp',
  'gate.cpp',
  'metrics.cpp',
  'notices.cpp',
  'queue.cpp',
)
