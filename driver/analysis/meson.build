core_sources += files(
  'comparison.cpp',
)
