core_sources += files(
  'json.cpp',
  'pattern.cpp',
  'text.cpp',
)
