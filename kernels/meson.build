gputest = declare_dependency(include_directories: include_directories('include'), dependencies: dl)
