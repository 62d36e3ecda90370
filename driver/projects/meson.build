core_sources += files(
  'git.cpp',
  'targets.cpp',
)
