core_sources += files(
  '../runner/durations.cpp',
  '../runner/groups.cpp',
  '../runner/sharding.cpp',
  'coordinator.cpp',
  'fleet.cpp',
  'messages.cpp',
  'planner.cpp',
  'reporter.cpp',
  'slurm.cpp',
  'spool.cpp',
  'task.cpp',
  'worklist.cpp',
)
cli_sources += files('../cli/completions.cpp', '../cli/manual.cpp', '../cli/slurm.cpp')
