sources += files(
  'dealer.cpp',
  'end_checks.cpp',
  'inquiry.cpp',
  'ledger.cpp',
  'pace.cpp',
  'precedence.cpp',
  'reproduce.cpp',
  'scheduler.cpp',
  'verdicts.cpp',
)
