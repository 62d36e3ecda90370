# A user's CMake project. It fetches gputest if GPUTEST_URL is set, and otherwise finds an installed one.
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)

if(GPUTEST_URL)
  include(FetchContent)
  FetchContent_Declare(gputest GIT_REPOSITORY "${GPUTEST_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(gputest)
else()
  find_package(gputest 0.1 REQUIRED)
endif()
find_package(GTest REQUIRED)

add_executable(sample sample.cpp)
target_link_libraries(sample PRIVATE gputest::gputest GTest::gtest_main)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES 80)
  enable_language(CUDA)
  add_executable(checks checks.cu)
  target_link_libraries(checks PRIVATE gputest::gputest GTest::gtest_main)
endif()
