# Gives the gputest headers to CMake projects, through FetchContent or add_subdirectory. Meson builds everything else.
cmake_minimum_required(VERSION 4.4)
project(gputest LANGUAGES NONE)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  message(FATAL_ERROR "gpu-testd is built with Meson: run scripts/build")
endif()

set(gputest_INCLUDE_DIR "${PROJECT_SOURCE_DIR}/kernels/include")
include(packaging/gputest-target.cmake)
