sources += files(
  'history_json.cpp',
  'json.cpp',
  'outcome.cpp',
  'pattern.cpp',
  'secrets.cpp',
  'service_json.cpp',
  'suite.cpp',
  'text.cpp',
)
