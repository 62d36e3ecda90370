executable('device_checks', 'device_checks.cu', dependencies: [gputest, gtest_main], override_options: timed)
executable('workloads_gputest', 'workloads_gputest.cu', dependencies: gputest, override_options: timed)

cupti_root = get_option('cupti_root')
cupti_includes = cupti_root == '' ? [] : ['-isystem', cupti_root / 'include']
if cpp.has_header('cupti_activity.h', args: cuda_includes + cupti_includes)
  executable(
    'workloads_cupti',
    'workloads_cupti.cu',
    cuda_args: cupti_includes,
    dependencies: gputest,
    link_args: (cupti_root == '' ? [] : ['-L' + cupti_root / 'lib']) + ['-lcupti'],
    build_rpath: cupti_root == '' ? '' : cupti_root / 'lib',
    override_options: timed,
  )
endif
