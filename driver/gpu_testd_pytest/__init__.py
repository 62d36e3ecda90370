"""The pytest plugin through which gpu-testd lists, selects and follows cases. It runs under Python 3.9 and later."""
