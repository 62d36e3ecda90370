sources += files(
  'archive.cpp',
  'client.cpp',
  'footprints.cpp',
  'query.cpp',
  'relocation.cpp',
  'transport.cpp',
)

private_dependencies += dependency('libarchive', include_type: 'system')
