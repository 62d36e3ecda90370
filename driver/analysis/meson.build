sources += files(
  'comparison.cpp',
  'history.cpp',
  'steps.cpp',
  'timeline.cpp',
)
