sources += files(
  'api.cpp',
  'footprint_routes.cpp',
  'history_routes.cpp',
  'join_routes.cpp',
  'live_routes.cpp',
  'openapi.cpp',
  'pages.cpp',
  'rerun_routes.cpp',
  'route.cpp',
  'run_routes.cpp',
  'service_routes.cpp',
  'work_routes.cpp',
)
