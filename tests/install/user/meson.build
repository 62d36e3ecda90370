# A user's Meson project. It takes gputest from pkg-config, or else from subprojects/gputest.wrap.
project('user', 'cpp', default_options: ['cpp_std=c++17', 'cuda_std=c++17'])

dependencies = [dependency('gputest', version: '>=0.1'), dependency('gtest_main')]
executable('sample', 'sample.cpp', dependencies: dependencies)
if add_languages('cuda', native: false, required: false)
  executable('checks', 'checks.cu', dependencies: dependencies)
endif
