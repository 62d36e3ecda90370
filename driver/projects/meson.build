sources += files(
  'build_tests.cpp',
  'cmake_wrappers.cpp',
  'ctest.cpp',
  'git.cpp',
  'manifest.cpp',
  'meson.cpp',
  'targets.cpp',
)
private_dependencies += toml
