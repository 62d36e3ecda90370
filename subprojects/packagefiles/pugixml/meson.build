project('pugixml', 'cpp', version: '1.16', default_options: ['cpp_std=c++20'])

pugixml_dep = declare_dependency(
  include_directories: include_directories('src'),
  link_with: static_library('pugixml', 'src/pugixml.cpp'),
)
