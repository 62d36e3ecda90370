sources += files('assignment.cpp', 'durations.cpp', 'groups.cpp', 'planner.cpp', 'sharding.cpp')
