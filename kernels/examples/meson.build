demo_suites = [executable('host_cases', 'host_cases.cpp', dependencies: gtest_main)]
if has_cuda
  demo_suites += executable('gpu_cases', 'gpu_cases.cu', dependencies: gtest_main)
endif
alias_target('demo', product, demo_suites)
