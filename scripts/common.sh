# Sourced by the other scripts, which it leaves in the repository's root.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=$(realpath -m "${BUILD_DIR:-build}")

say() { echo "${0##*/}: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

has_gpu() { has nvidia-smi && nvidia-smi --list-gpus 2>/dev/null | grep '^GPU' >/dev/null; }

# from_conda_forge WHAT FOLDER PACKAGE...
from_conda_forge() {
  local what=$1 folder=$2
  shift 2
  has micromamba || fail "missing: $what. Install that, or install micromamba and run this again."
  say "installing $what into $folder"
  micromamba create --yes --quiet --prefix "$PWD/$folder" --override-channels --channel conda-forge "$@" ||
    fail "could not install $what from conda-forge"
}

wheel_tools=$PWD/.deps/wheel

install_wheel_tools() {
  [[ -x $wheel_tools/bin/pip ]] || from_conda_forge "pip and scikit-build-core" .deps/wheel pip 'scikit-build-core>=1'
}

# Prints the nvcc of the first CUDA 13 Toolkit that has CUPTI's headers too, looking where CMake does.
find_nvcc() {
  local root header
  for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "$PWD/.deps/cuda" /usr/local/cuda; do
    [[ -n $root && -x $root/bin/nvcc && $("$root/bin/nvcc" --version) == *"release 13."* ]] || continue
    for header in "$root"/{.,extras/CUPTI,targets/*}/include/cupti.h; do
      [[ -f $header ]] && echo "$root/bin/nvcc" && return
    done
  done
  return 1
}

# Configures the build folder with any further CMake options, and speaks only if that fails.
# shellcheck disable=SC2120
configure() {
  local nvcc output
  nvcc=$(find_nvcc) || fail "no CUDA 13 Toolkit was found; run scripts/setup"
  output=$(cmake -G Ninja -B "$build" -DBUILD_TESTING=ON -DCUDAToolkit_ROOT="${nvcc%/bin/nvcc}" "$@" 2>&1) ||
    fail "CMake could not configure $build:"$'\n'"$output"
}
