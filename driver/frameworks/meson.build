core_sources += files(
  'benchmark_json.cpp',
  'catch2.cpp',
  'catch2_spec.cpp',
  'catch2_stream.cpp',
  'executable.cpp',
  'foreign_benchmarks.cpp',
  'gputest_bench.cpp',
  'gtest.cpp',
  'gtest_report.cpp',
  'gtest_stream.cpp',
  'plain.cpp',
  'registry.cpp',
)
