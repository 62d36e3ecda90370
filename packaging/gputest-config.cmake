# What find_package(gputest) reads. It holds no absolute path, so that the installation can move.
get_filename_component(gputest_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
include("${CMAKE_CURRENT_LIST_DIR}/gputest-target.cmake")
