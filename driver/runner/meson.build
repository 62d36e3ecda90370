core_sources += files(
  'child_workers.cpp',
  'judge.cpp',
  'ledger.cpp',
  'listing.cpp',
  'log_findings.cpp',
  'pace.cpp',
  'probed_child.cpp',
  'runner.cpp',
  'scheduler.cpp',
  'selection.cpp',
  'session.cpp',
  'supervisor.cpp',
)
