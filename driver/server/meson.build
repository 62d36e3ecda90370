core_sources += files(
  'access.cpp',
  'api.cpp',
  'client.cpp',
  'http_server.cpp',
  'queue.cpp',
)
