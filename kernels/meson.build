gputest = declare_dependency(include_directories: include_directories('include'), dependencies: [dl, threads])
meson.override_dependency('gputest', gputest)

# A project that uses gputest as a subproject installs nothing of it.
if not meson.is_subproject()
  # These find the headers relative to themselves, so the folders are fixed.
  install_subdir('include/gputest', install_dir: 'include')
  cmake_folder = 'share/cmake/gputest'
  install_data('../packaging/gputest-config.cmake', '../packaging/gputest-target.cmake', install_dir: cmake_folder)
  foreach name, folder : {'gputest.pc': 'share/pkgconfig', 'gputest-config-version.cmake': cmake_folder}
    configure_file(
      input: '../packaging' / name + '.in',
      output: name,
      configuration: {'version': meson.project_version()},
      install_dir: folder,
    )
  endforeach
endif
