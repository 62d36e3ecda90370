sources += files(
  'bisect.cpp',
  'cause.cpp',
  'comparison.cpp',
  'coverage.cpp',
  'history.cpp',
  'quarantine.cpp',
  'steps.cpp',
  'timeline.cpp',
)
