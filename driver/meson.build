driver_include = include_directories('.')

# These run in or beside the children, so they link libc alone.
bare_args = ['-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-U_FORTIFY_SOURCE', '-U_GLIBCXX_ASSERTIONS']
bare_options = ['b_sanitize=none', 'optimization=2']

subdir('probe')
helpers = []
foreach name, library_sources : injected_libraries
  helpers += shared_module(
    'gpu-testd-' + name,
    library_sources,
    cpp_args: bare_args,
    dependencies: [gputest, threads],
    gnu_symbol_visibility: 'hidden',
    link_args: ['-Wl,--no-undefined'],
    link_language: 'c',
    override_options: bare_options,
    install: true,
    install_dir: 'lib/gpu-testd',
  )
endforeach

foreach name, source : {
  'anchor': 'gpu/anchor.cpp',
  'keeper': 'process/keeper.cpp',
  'rank': 'probe/rank.cpp',
  'self-check': '../kernels/self_check.cpp',
}
  helpers += executable(
    'gpu-testd-' + name,
    source,
    cpp_args: bare_args,
    dependencies: dl,
    link_language: 'c',
    override_options: bare_options,
    install: true,
    install_dir: 'lib/gpu-testd',
  )
endforeach

helpers += executable('gpu-testd-stack', 'process/stack.cpp', dependencies: libdw, install: true, install_dir: 'lib/gpu-testd')

subdir('gpu_testd_pytest')
configure_file(input: 'projects/gpu_testd_meson.py', output: '@PLAINNAME@', copy: true, install_dir: 'lib/gpu-testd')

# Most of a source's compile time goes into the headers and templates that its neighbours use too.
as_one_source = get_option('combine_sources') ? ['unity=on', 'unity_size=100'] : []

# Each folder adds its sources, and the libraries that only its sources use.
sources_by_folder = {}
private_dependencies = [httplib, json]
foreach folder : [
  'analysis',
  'api',
  'client',
  'daemon',
  'dashboard',
  'execution',
  'fleet',
  'frameworks',
  'gpu',
  'host',
  'http',
  'impact',
  'model',
  'plan',
  'process',
  'projects',
  'report',
  'schedule',
  'store',
]
  sources = []
  subdir(folder)
  sources_by_folder += {folder: sources}
endforeach

sanitizers = ['-fsanitize=address,undefined,fuzzer-no-link', '-fno-sanitize-recover=all', '-D_GLIBCXX_ASSERTIONS']
fuzzing = get_option('fuzzer') ? sanitizers : []

# No profile of a run or a query shows these folders or cli/, and -O1 compiles them a third sooner.
seldom_run = ['api', 'client', 'daemon', 'execution', 'fleet', 'gpu', 'projects']
quickly = get_option('optimization') == '2' ? ['optimization=1'] : []

core_dependencies = [fmt, gputest, pugixml, sqlite, dl, threads]
parts = []
foreach folder, folder_sources : sources_by_folder
  parts += static_library(
    folder,
    folder_sources,
    cpp_args: fuzzing + cpp.get_supported_arguments('-Wno-subobject-linkage'),
    dependencies: core_dependencies + private_dependencies,
    override_options: as_one_source + (folder in seldom_run ? quickly : []),
  )
endforeach
core = declare_dependency(include_directories: driver_include, dependencies: core_dependencies, link_with: parts)

sources = []
subdir('cli')
gpu_testd = executable(
  'gpu-testd',
  sources,
  cpp_args: ['-DGPU_TESTD_VERSION="@0@"'.format(meson.project_version())],
  dependencies: [core, cli11],
  override_options: as_one_source + quickly,
  install: true,
)

product = [gpu_testd] + helpers
alias_target('product', product)
