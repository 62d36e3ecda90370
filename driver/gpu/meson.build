core_sources += files(
  'inventory.cpp',
  'lease.cpp',
)
