sources += files(
  'address_map.cpp',
  'binary_outline.cpp',
  'device_code.cpp',
  'digest.cpp',
  'footprint.cpp',
  'footprint_key.cpp',
  'handlers.cpp',
  'inputs.cpp',
  'instructions.cpp',
  'observation.cpp',
  'places.cpp',
  'python_outline.cpp',
  'reach.cpp',
  'recording.cpp',
  'sparing_host.cpp',
  'suite_changes.cpp',
  'suite_paths.cpp',
  'trace_reader.cpp',
  'vouching.cpp',
)

# Capstone is loaded when it is needed, and xxHash is used as a header.
cpp.has_header('capstone/capstone.h', required: true)
cpp.has_header('xxhash.h', required: true)
private_dependencies += dependency('liblz4', include_type: 'system')
