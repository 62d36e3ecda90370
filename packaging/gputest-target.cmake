# Defines gputest::gputest, whose headers are in gputest_INCLUDE_DIR.
if(NOT TARGET gputest::gputest)
  add_library(gputest::gputest INTERFACE IMPORTED GLOBAL)
  set_target_properties(
    gputest::gputest
    PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${gputest_INCLUDE_DIR}"
               INTERFACE_COMPILE_FEATURES cxx_std_17
               INTERFACE_LINK_LIBRARIES "dl;pthread")
endif()
