project('gtest', 'cpp', version: '1.18.0', default_options: ['cpp_std=c++17'])

headers = include_directories('googletest/include', 'googlemock/include')
sources = include_directories('googletest', 'googlemock')
gtest_dep = declare_dependency(
  include_directories: headers,
  link_with: static_library('gtest', 'googletest/src/gtest-all.cc', include_directories: [headers, sources]),
  dependencies: dependency('threads'),
)
gtest_main_dep = declare_dependency(
  link_with: static_library('gtest_main', 'googletest/src/gtest_main.cc', include_directories: headers),
  dependencies: gtest_dep,
)
gmock_dep = declare_dependency(
  link_with: static_library('gmock', 'googlemock/src/gmock-all.cc', include_directories: [headers, sources]),
  dependencies: gtest_dep,
)
