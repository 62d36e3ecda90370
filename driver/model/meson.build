core_sources += files(
  'json.cpp',
  'text.cpp',
)
