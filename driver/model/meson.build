sources += files(
  'history_json.cpp',
  'json.cpp',
  'outcome.cpp',
  'pattern.cpp',
  'suite.cpp',
  'text.cpp',
)
