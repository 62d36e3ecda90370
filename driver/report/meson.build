sources += files(
  'case_index.cpp',
  'comparison.cpp',
  'export.cpp',
  'github.cpp',
  'history.cpp',
  'import.cpp',
  'junit.cpp',
  'junit_reader.cpp',
  'markdown.cpp',
  'render.cpp',
  'table.cpp',
  'terminal.cpp',
)
