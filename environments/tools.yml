# What cannot share the main environment. scripts/setup creates it in .env/tools.
name: gpu-testd-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  # These need ICU, which the main environment's SQLite rules out.
  - cmake>=4.4
  - curl
  - nodejs=26
  # These have no build for the main environment's Python.
  - jsonschema
  - mypy
  - python>=3.12
  # For the tests of its adapter. The main environment has v3.
  - catch2<3
  # For one benchmark. CUPTI has no package for CUDA 13.0.
  - cuda-cupti-dev=13.1
  # Linters
  - clang-22
  - clang-tools=22
  - ruff
  - shellcheck
