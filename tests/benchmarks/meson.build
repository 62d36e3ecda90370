executable('device_checks', 'device_checks.cu', dependencies: [gputest, gtest_main], override_options: timed)
executable('workloads_gputest', 'workloads_gputest.cu', dependencies: gputest, override_options: timed)
if cpp.has_header('cupti.h', args: cuda_includes)
  executable('workloads_cupti', 'workloads_cupti.cu', dependencies: gputest, link_args: '-lcupti', override_options: timed)
endif
