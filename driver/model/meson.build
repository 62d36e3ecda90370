sources += files(
  'history_json.cpp',
  'json.cpp',
  'pattern.cpp',
  'text.cpp',
)
