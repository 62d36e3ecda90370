sources += files(
  'card.cpp',
  'inventory.cpp',
  'lease.cpp',
  'nvml.cpp',
  'pool.cpp',
  'self_check.cpp',
)
