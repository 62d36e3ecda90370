# The compiler that scripts/fuzz builds with.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang=22
  - clangxx=22
  - compiler-rt=22
  - gxx_impl_linux-64=16
  - sysroot_linux-64=2.28
