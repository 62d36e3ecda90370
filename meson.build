project(
  'gpu-testd',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.12',
  default_options: [
    'cpp_std=c++23',
    'cuda_std=c++17',
    'optimization=2',
    'debug=false',
    'warning_level=2',
    'default_library=static',
  ],
)

cpp = meson.get_compiler('cpp')
# Designated initialisers that leave members at their defaults are the house style.
add_project_arguments('-Wshadow', '-Wno-missing-field-initializers', language: 'cpp')
# GCC otherwise spends a tenth of its time on collecting its own garbage.
if cpp.get_id() == 'gcc' and not meson.is_subproject()
  add_project_arguments('--param=ggc-min-heapsize=1048576', language: 'cpp')
endif

threads = dependency('threads')
dl = cpp.find_library('dl')

subdir('kernels')
if meson.is_subproject() or not get_option('driver')
  subdir_done()
endif

if not get_option('fuzzer') and (cpp.get_id() != 'gcc' or cpp.version().version_compare('<16'))
  error('gpu-testd needs GCC 16, not @0@ @1@: install g++-16 and set CXX to it, or put micromamba on PATH and run scripts/build.'.format(cpp.get_id(), cpp.version()))
endif

add_languages('c', native: false)
fs = import('fs')
fmt = dependency('fmt', version: '>=9', include_type: 'system')
json = dependency('nlohmann_json', version: '>=3.11', include_type: 'system')
pugixml = dependency('pugixml', version: '>=1.11', include_type: 'system')
sqlite = dependency('sqlite3', version: '>=3.31', include_type: 'system')
toml = dependency('tomlplusplus', version: '>=3.3', include_type: 'system')
libdw = cpp.find_library('dw', has_headers: 'elfutils/libdwfl.h')
cli11 = dependency('CLI11', version: '>=2.1', include_type: 'system', default_options: ['tests=disabled'])
cpp.has_header('boost/math/distributions/students_t.hpp', required: true)

# cpp-httplib is used as a bare header. Its packages disagree on their names, and switch on libraries that we do not use.
httplib_version = cpp.has_header('httplib.h') ? cpp.get_define('CPPHTTPLIB_VERSION', prefix: '#include <httplib.h>') : ''
if httplib_version.strip('"').version_compare('>=0.43')
  httplib = declare_dependency()
else
  httplib = subproject(
    'cpp-httplib',
    default_options: ['tls=disabled', 'zlib=disabled', 'brotli=disabled', 'zstd=disabled', 'non_blocking_getaddrinfo=disabled'],
  ).get_variable('cpp_httplib_dep').as_system()
endif

if get_option('tests') or get_option('benchmarks')
  gtest = dependency('gtest', include_type: 'system')
  gtest_main = dependency('gtest_main', include_type: 'system')
endif
if get_option('tests')
  gmock = dependency('gmock', include_type: 'system')
  catch2 = dependency('catch2-with-main', version: '>=3.3', include_type: 'system', default_options: ['tests=false'])
endif

# Tests and examples are built for a quick compile, except those that the benchmarks time.
# For nvcc, Meson takes optimization=0 to mean -G.
quick = ['optimization=plain', 'b_sanitize=none']
timed = ['optimization=1', 'b_sanitize=none']

has_cuda = add_languages('cuda', native: false, required: get_option('cuda'))
if has_cuda
  # One pass of the front end serves every architecture, and newer cards compile the PTX.
  architectures = get_option('gpu_architectures')
  codes = ['compute_' + architectures[0]]
  foreach architecture : architectures
    codes += 'sm_' + architecture
  endforeach
  gencode = '-gencode=arch=@0@,code=[@1@]'.format(codes[0], ','.join(codes))
  add_project_arguments(gencode, language: 'cuda')
  add_project_link_arguments(gencode, language: 'cuda')
  rdc = declare_dependency(compile_args: '-rdc=true', link_args: ['-rdc=true', '-lcudadevrt'])

  if meson.get_compiler('cuda').version().version_compare('<12.9')
    error('gputest needs CUDA 12.9 or later: install it, or configure with -Dcuda=disabled.')
  endif

  # Where the toolkit's headers are depends on who packaged it, but nvcc knows.
  steps = run_command(meson.get_compiler('cuda').cmd_array(), '--dryrun', '-c', 'any.cu', check: true).stderr()
  cuda_includes = ['-isystem', steps.split('INCLUDES="-I')[1].split('"')[0]]
endif

subdir('driver')
subdir('packaging')
if get_option('tests')
  subdir('kernels/examples')
endif
subdir('tests')
