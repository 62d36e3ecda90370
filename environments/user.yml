# The build tools of a user's project, which scripts/check-install tries gputest in.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake>=4.4
  - meson>=1.12
