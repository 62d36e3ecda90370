sources += files(
  'build_tests.cpp',
  'building.cpp',
  'cmake_wrappers.cpp',
  'ctest.cpp',
  'git.cpp',
  'launchers.cpp',
  'manifest.cpp',
  'meson.cpp',
  'presets.cpp',
  'targets.cpp',
)
private_dependencies += toml
