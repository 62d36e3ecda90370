project('sqlite3', 'c', version: '3.54.1')

sqlite3_dep = declare_dependency(
  include_directories: include_directories('.'),
  link_with: static_library(
    'sqlite3',
    'sqlite3.c',
    c_args: ['-DSQLITE_OMIT_LOAD_EXTENSION', '-DHAVE_USLEEP', '-DHAVE_FDATASYNC'],
    dependencies: dependency('threads'),
  ),
)
