# pytest 9 with the plugins that GPU projects use, for the tests of our own plugin. scripts/test creates it.
name: gpu-testd-pytest9
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pytest=9
  - hypothesis
  - pytest-asyncio
  - pytest-benchmark
  - pytest-cov
  - pytest-dependency
  - pytest-forked
  - pytest-order
  - pytest-randomly
  - pytest-rerunfailures
  - pytest-timeout
  - pytest-xdist
