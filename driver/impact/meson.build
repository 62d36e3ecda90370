sources += files('digest.cpp')
