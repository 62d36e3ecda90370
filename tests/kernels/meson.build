shared_module('fake_profiler', 'fake_profiler.cpp', override_options: quick)
executable('no_framework', 'no_framework.cu', dependencies: gputest, override_options: quick)

executable('bench_states', 'bench_states.cu', dependencies: gputest, override_options: quick)
executable('bench_cases', 'bench_cases.cu', dependencies: [gputest, gtest_main], override_options: quick)

suites = {
  'gtest': {'dependency': gtest_main, 'args': [], 'own': []},
  'catch2': {'dependency': catch2, 'args': ['-DCASES_FOR_CATCH2'], 'own': ['catch2_macro_cases.cu']},
}
foreach name, suite : suites
  executable(
    name + '_cases',
    ['check_cases.cu', 'death_cases.cu', 'error_cases.cu', 'other_unit.cu', 'timer_cases.cu'] + suite['own'],
    cuda_args: suite['args'],
    dependencies: [gputest, suite['dependency']],
    override_options: quick,
  )
  executable(
    name + '_launch_cases',
    'launch_cases.cu',
    cuda_args: suite['args'],
    dependencies: [gputest, suite['dependency'], rdc],
    override_options: quick,
  )
endforeach
executable('gtest_launch_cases_without_rdc', 'launch_cases.cu', dependencies: [gputest, gtest_main], override_options: quick)

# Every header compiles alone.
units = []
foreach header : [
  'arrays.cuh',
  'bench.cuh',
  'catch2.cuh',
  'check.cuh',
  'death.hpp',
  'error.hpp',
  'fault.hpp',
  'gtest.cuh',
  'launch.cuh',
  'skip.hpp',
  'timer.hpp',
  'tolerance.hpp',
]
  # The plain C++ headers are checked as plain C++, by the C++ compiler.
  units += configure_file(
    input: 'alone.in',
    output: header.underscorify() + (header.endswith('.cuh') ? '.cu' : '.cpp'),
    configuration: {'header': header},
  )
endforeach
static_library(
  'headers_alone',
  units,
  cpp_args: cuda_includes,
  dependencies: [gputest, gtest, catch2],
  override_options: quick + ['cpp_std=c++17'],
)
