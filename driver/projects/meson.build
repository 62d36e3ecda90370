sources += files(
  'build_tests.cpp',
  'cmake_wrappers.cpp',
  'ctest.cpp',
  'git.cpp',
  'launchers.cpp',
  'manifest.cpp',
  'meson.cpp',
  'targets.cpp',
)
private_dependencies += [cli11, toml]
