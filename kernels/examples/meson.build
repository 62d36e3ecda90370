demo_suites = [executable('host_cases', 'host_cases.cpp', dependencies: gtest_main)]
if has_cuda
  demo_suites += executable('gpu_cases', 'gpu_cases.cu', dependencies: gtest_main)
endif
alias_target('demo', product, demo_suites)

if has_cuda
  executable(
    'checks',
    ['checks.cu', 'deaths.cu', 'errors.cu', 'timers.cu'],
    dependencies: [gputest, gtest_main],
    override_options: quick,
  )
  executable('catch2_checks', 'catch2_checks.cu', dependencies: [gputest, catch2], override_options: quick)
  executable('copy_bench', 'copy_bench.cu', dependencies: gputest, override_options: timed)
  executable('launch_modes', 'launch_modes.cu', dependencies: [gputest, gtest_main, rdc], override_options: quick)
endif
