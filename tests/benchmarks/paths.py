"""Where the benchmarks find what they run, in a checkout or in an unpacked archive."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPU_TESTD_BUILD", ROOT / "build")).resolve()
BINARY = ROOT / "bin/gpu-testd" if (ROOT / "bin").exists() else BUILD / "driver/gpu-testd"
