sources += files(
  'access.cpp',
  'connection.cpp',
  'digest.cpp',
  'files.cpp',
  'http_server.cpp',
  'listener.cpp',
)

private_dependencies += dependency('openssl', version: '>=3', include_type: 'system')
