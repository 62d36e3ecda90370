if get_option('fuzzer')
  executable('fuzz_parsers', 'parsers.cpp', cpp_args: fuzzing, link_args: fuzzing + '-fsanitize=fuzzer', dependencies: core)
else
  parser_tests = executable(
    'parser_tests',
    files('parsers.cpp', 'parsers_test.cpp'),
    cpp_args: '-DFUZZ_INPUTS="@0@"'.format(meson.current_source_dir() / 'inputs'),
    dependencies: [core, gtest_main],
    override_options: ['optimization=0'] + as_one_source,
  )
  test('parsers', parser_tests, protocol: 'gtest')
endif
