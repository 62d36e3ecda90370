sources += files(
  'coordinator.cpp',
  'fleet.cpp',
  'messages.cpp',
  'parts.cpp',
  'reporter.cpp',
  'slurm.cpp',
  'spool.cpp',
  'task.cpp',
  'worklist.cpp',
)
