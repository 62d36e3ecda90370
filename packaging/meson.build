# What is installed beside the driver. The driver prints its own man page and completions, so they cannot go stale.
foreach file, arguments : {
  'man/man1/gpu-testd.1': ['manual'],
  'bash-completion/completions/gpu-testd': ['completions', 'bash'],
  'fish/vendor_completions.d/gpu-testd.fish': ['completions', 'fish'],
  'zsh/site-functions/_gpu-testd': ['completions', 'zsh'],
}
  custom_target(
    file.underscorify(),
    output: fs.name(file),
    command: [gpu_testd, arguments],
    capture: true,
    install: true,
    install_dir: get_option('datadir') / fs.parent(file),
  )
endforeach

install_data('gpu-testd.service', install_dir: 'lib/systemd/system')

install_data('Containerfile', 'kubernetes.yaml', install_dir: get_option('datadir') / 'gpu-testd')

doc_folder = get_option('datadir') / 'doc/gpu-testd'
install_data('../README.md', '../CHANGELOG.md', 'NOTICES.md', install_dir: doc_folder)
install_subdir('../docs', install_dir: doc_folder / 'docs', strip_directory: true)
install_subdir('../kernels/examples', install_dir: doc_folder / 'kernels', exclude_files: ['meson.build'])

if get_option('bundle_libraries')
  meson.add_install_script(find_program('python3'), files('bundle.py'))
endif
