# The libraries that are loaded into a user's process.
injected_libraries = {
  'follower': files('follower.cpp'),
  'probe': files(
    'channel.cpp',
    'crashes.cpp',
    'hooks.cpp',
    'link.cpp',
    'reports.cpp',
    'standard_streams.cpp',
  ),
  'tracer': files('tracer.cpp', 'tracer_calls.cpp', 'tracer_functions.cpp'),
}
