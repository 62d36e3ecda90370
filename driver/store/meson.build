core_sources += files(
  'queries.cpp',
  'recorder.cpp',
  'run_writer.cpp',
  'schema.cpp',
  'sqlite.cpp',
  'store.cpp',
)
