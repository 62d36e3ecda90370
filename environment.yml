# Everything that building, testing and linting need. scripts/setup creates it in .env.
name: gpu-testd
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build. The old sysroot lets a package run on any glibc from 2.28.
  - meson
  - ninja
  - pkg-config
  - gxx=14
  - sysroot_linux-64=2.28
  - patchelf
  - nodejs
  # CUDA
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cupti-dev
  - cuda-driver-dev
  - cuda-nvtx-dev
  # Libraries. SQLite's builds numbered from 100 do without ICU, which is 40 MB.
  - cli11
  - cpp-httplib>=0.43
  - fmt
  - libarchive
  - libboost-headers
  - libsqlite=*=*_10*
  - nlohmann_json
  - openssl
  - pugixml
  - tomlplusplus
  - zstd
  # Tests and benchmarks
  - benchmark
  - catch2>=3
  - cmake
  - curl
  - doctest
  - gtest
  - jsonschema
  - pytest
  - pytest-xdist
  # Linters
  - clang-22
  - clang-tools=22
  - mypy
  - ruff
  - shellcheck
