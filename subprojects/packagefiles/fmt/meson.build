project('fmt', 'cpp', version: '12.2.1', default_options: ['cpp_std=c++23'])

headers = include_directories('include')
fmt_dep = declare_dependency(
  include_directories: headers,
  link_with: static_library('fmt', 'src/format.cc', include_directories: headers),
)
