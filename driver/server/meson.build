sources += files(
  'access.cpp',
  'api.cpp',
  'archive.cpp',
  'client.cpp',
  'connection.cpp',
  'depot.cpp',
  'digest.cpp',
  'files.cpp',
  'gate.cpp',
  'history_routes.cpp',
  'http_server.cpp',
  'live_routes.cpp',
  'metrics.cpp',
  'notices.cpp',
  'openapi.cpp',
  'pages.cpp',
  'queue.cpp',
  'route.cpp',
  'run_routes.cpp',
  'service_routes.cpp',
  'transport.cpp',
  'work_routes.cpp',
)

private_dependencies += [
  dependency('libarchive', include_type: 'system'),
  dependency('openssl', version: '>=3', include_type: 'system'),
]
