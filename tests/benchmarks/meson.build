executable('device_checks', 'device_checks.cu', dependencies: [gputest, gtest_main], override_options: timed)
