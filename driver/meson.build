driver_include = include_directories('.')

# The probe and the keeper run in or beside every child, so they link libc alone.
bare_args = ['-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-U_FORTIFY_SOURCE', '-U_GLIBCXX_ASSERTIONS']
bare_options = ['b_sanitize=none']

probe = shared_module(
  'gpu-testd-probe',
  files('probe/hooks.cpp', 'probe/link.cpp', 'probe/reports.cpp'),
  cpp_args: bare_args,
  dependencies: [gputest, threads],
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--no-undefined'],
  link_language: 'c',
  override_options: bare_options,
  install: true,
  install_dir: 'lib/gpu-testd',
)

keeper = executable(
  'gpu-testd-keeper',
  'process/keeper.cpp',
  cpp_args: bare_args,
  link_language: 'c',
  override_options: bare_options,
  install: true,
  install_dir: 'lib/gpu-testd',
)

core_dependencies = [fmt, gputest, pugixml, sqlite, dl, threads]
core = declare_dependency(
  include_directories: driver_include,
  dependencies: core_dependencies,
  link_with: static_library(
    'core',
    files(
      'analysis/comparison.cpp',
      'execution/baseline.cpp',
      'execution/benchmark_program.cpp',
      'execution/execute.cpp',
      'frameworks/benchmark_json.cpp',
      'frameworks/catch2.cpp',
      'frameworks/catch2_spec.cpp',
      'frameworks/catch2_stream.cpp',
      'frameworks/executable.cpp',
      'frameworks/foreign_benchmarks.cpp',
      'frameworks/gputest_bench.cpp',
      'frameworks/gtest.cpp',
      'frameworks/gtest_report.cpp',
      'frameworks/gtest_stream.cpp',
      'frameworks/plain.cpp',
      'frameworks/registry.cpp',
      'gpu/inventory.cpp',
      'gpu/lease.cpp',
      'model/json.cpp',
      'model/text.cpp',
      'process/child.cpp',
      'process/control.cpp',
      'process/fd.cpp',
      'process/identity.cpp',
      'projects/git.cpp',
      'projects/targets.cpp',
      'report/comparison.cpp',
      'report/junit.cpp',
      'report/render.cpp',
      'report/terminal.cpp',
      'runner/child_workers.cpp',
      'runner/judge.cpp',
      'runner/ledger.cpp',
      'runner/listing.cpp',
      'runner/log_findings.cpp',
      'runner/pace.cpp',
      'runner/probed_child.cpp',
      'runner/runner.cpp',
      'runner/scheduler.cpp',
      'runner/selection.cpp',
      'runner/session.cpp',
      'runner/supervisor.cpp',
      'server/access.cpp',
      'server/api.cpp',
      'server/client.cpp',
      'server/http_server.cpp',
      'server/queue.cpp',
      'store/queries.cpp',
      'store/recorder.cpp',
      'store/run_writer.cpp',
      'store/schema.cpp',
      'store/sqlite.cpp',
      'store/store.cpp',
    ),
    cpp_args: ['-DCPPHTTPLIB_LISTEN_BACKLOG=512'],
    dependencies: core_dependencies + [httplib, json],
  ),
)

gpu_testd = executable(
  'gpu-testd',
  files(
    'cli/arguments.cpp',
    'cli/cancel.cpp',
    'cli/common.cpp',
    'cli/compare.cpp',
    'cli/list.cpp',
    'cli/main.cpp',
    'cli/run.cpp',
    'cli/runs.cpp',
    'cli/serve.cpp',
    'cli/show.cpp',
    'cli/submit.cpp',
  ),
  cpp_args: ['-DGPU_TESTD_VERSION="@0@"'.format(meson.project_version())],
  dependencies: [core, cli11],
  install: true,
)

product = [gpu_testd, keeper, probe]
alias_target('product', product)
