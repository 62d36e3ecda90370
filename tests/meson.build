subdir('fixtures')
subdir('driver')
