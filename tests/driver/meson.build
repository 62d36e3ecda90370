driver_tests = executable(
  'driver_tests',
  files(
    'ancestry_test.cpp',
    'comparison_test.cpp',
    'fleet_test.cpp',
    'history_test.cpp',
    'judge_test.cpp',
    'pool_test.cpp',
    'sanitizer_test.cpp',
    'scheduler_test.cpp',
    'session_test.cpp',
    'system_test.cpp',
    'text_test.cpp',
  ),
  dependencies: [core, gtest_main],
  override_options: ['optimization=0'] + as_one_source,
)
test('driver', driver_tests, protocol: 'gtest', timeout: 300)
