core_sources += files(
  'comparison.cpp',
  'junit.cpp',
  'render.cpp',
  'terminal.cpp',
)
