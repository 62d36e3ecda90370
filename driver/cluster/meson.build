sources += files(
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
