sources += files(
  'child.cpp',
  'control.cpp',
  'fd.cpp',
  'identity.cpp',
)
