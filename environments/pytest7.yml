# pytest 7 with the plugins that GPU projects use, for the tests of our own plugin. scripts/test creates it.
name: gpu-testd-pytest7
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.9
  - pytest=7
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
