# The compiler and the libraries of the driver, and what its tests need. scripts/setup creates it in .env/main.
name: gpu-testd
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build. The old sysroot lets a package run on any glibc from 2.28.
  - meson>=1.12
  - ninja
  - pkg-config
  - gxx=16
  - sysroot_linux-64=2.28
  - patchelf
  - python>=3.15
  # Libraries. SQLite's builds numbered from 100 do without ICU, which is 40 MB.
  - cli11
  - cpp-httplib>=0.43
  - elfutils
  - fmt
  - libarchive
  - libboost-headers
  - libcapstone
  - libsqlite=*=*_10*
  - lz4-c
  - nlohmann_json
  - openssl
  - pugixml
  - tomlplusplus
  - xxhash
  - zstd
  # Tests and benchmarks
  - benchmark
  - catch2>=3
  - doctest
  - gtest
  - pytest
  - pytest-xdist
