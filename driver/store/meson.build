sources += files(
  'care.cpp',
  'case_history.cpp',
  'compression.cpp',
  'marks.cpp',
  'queries.cpp',
  'recorder.cpp',
  'reports.cpp',
  'result_writer.cpp',
  'run_views.cpp',
  'run_writer.cpp',
  'schema.cpp',
  'series.cpp',
  'service.cpp',
  'sqlite.cpp',
  'store.cpp',
  'tables.cpp',
)
private_dependencies += dependency('libzstd', version: '>=1.4', include_type: 'system')
