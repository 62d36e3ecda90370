sources += files('report.cpp')

web = meson.project_source_root() / 'web'
dashboard = get_option('dashboard').require(
  import('fs').is_dir(web / 'node_modules'),
  error_message: 'run `npm ci` in web/, or configure with -Ddashboard=disabled',
)
node = find_program('node', version: '>=26', required: dashboard)

if node.found()
  sources += custom_target(
    'dashboard',
    input: web / 'build.js',
    output: 'assets.cpp',
    depfile: 'assets.d',
    command: [node, '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
  )
else
  sources += files('no_assets.cpp')
endif
