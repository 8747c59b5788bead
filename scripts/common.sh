# shellcheck shell=bash
# Set-up that the scripts share. Whatever is not a system package goes under the build folder.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
build_root=$(realpath -m "${OLMEM_BUILD_DIR:-build}")
jobs=${OLMEM_JOBS:-$(nproc)}

in_ci() {
  [ "${CI:-}" = true ]
}

# Says that something is left out. In CI nothing may be.
skip() {
  if in_ci; then
    echo "Error: $*" >&2
    exit 1
  fi
  echo "Skipped: $*" >&2
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the packages that are missing and that this distribution has.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    skip "there is no apt-get, so install the like of these yourself: $*"
    return
  fi
  local package missing=() available=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  as_root apt-get update -qq
  mapfile -t available < <(apt-cache show --no-all-versions "${missing[@]}" |
    sed -n 's/^Package: //p')
  for package in "${missing[@]}"; do
    [[ " ${available[*]} " == *" $package "* ]] || skip "this distribution has no package $package"
  done
  [ ${#available[@]} -gt 0 ] || return 0
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    "${available[@]}"
}

pip_install() {
  [ -x "$build_root/venv/bin/pip" ] || python3 -m venv "$build_root/venv"
  "$build_root/venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# conda_install FOLDER PACKAGE... makes $build_root/FOLDER from conda-forge, unless it is there.
conda_install() {
  [ -d "$build_root/$1" ] ||
    micromamba create --quiet --yes --prefix "$build_root/$1" --channel conda-forge "${@:2}" ||
    skip "micromamba could not install ${*:2}"
}

# unpack_debian SUITE[:ARCHITECTURE] FOLDER PACKAGE... unpacks packages of another Debian release or
# processor, and nothing that they depend on, in $build_root/FOLDER, unless that is there.
unpack_debian() {
  [ ! -d "$build_root/$2" ] || return 0
  local state=$build_root/apt/${1/:/-} package
  local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$state"
    -o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state"
    -o Acquire::Languages=none)
  if [[ $1 == *:* ]]; then apt+=(-o APT::Architecture="${1#*:}" -o APT::Architectures="${1#*:}"); fi
  mkdir -p "$state/lists/partial"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "http://deb.debian.org/debian ${1%:*} main" >"$state/sources.list"
  if ! (cd "$state" && "${apt[@]}" update && "${apt[@]}" download "${@:3}"); then
    skip "Debian $1's ${*:3} could not be fetched"
    return
  fi
  for package in "${@:3}"; do dpkg-deb --extract "$state/$package"_*.deb "$build_root/$2"; done
}

fetched_cuda=$build_root/cuda/nvidia/cu13

# Takes CUDA's headers from NVIDIA's Python packages.
fetch_cuda_headers() {
  [ -d "$fetched_cuda" ] ||
    pip_install --no-deps --target "$build_root/cuda" nvidia-{cuda-runtime,nvtx}'==13.0.*' ||
    skip "the CUDA headers could not be fetched"
}

# unpack_c10 RELEASE keeps of PyTorch's wheel only what its allocator is built against.
unpack_c10() {
  local folder=$build_root/torch
  [ ! -d "$folder/torch" ] || return 0
  if pip_install --no-deps --target "$folder" 'nvidia-cuda-crt==13.0.*' &&
    "$build_root/venv/bin/pip" download --quiet --disable-pip-version-check --no-deps \
      --no-cache-dir --dest "$folder" "torch==$1"; then
    (cd "$folder" && cmake -E tar xf torch-*.whl torch/version.py torch/lib/libc10{,_cuda}.so \
      torch/include/{c10,torch/headeronly} && rm torch-*.whl)
  else
    skip "PyTorch $1 could not be fetched"
  fi
}

# Without a CUDA Toolkit, points CMake at those.
provide_cuda_headers() {
  local root
  for root in "${CUDAToolkit_ROOT:-}" "${CUDA_PATH:-}" "${CUDA_HOME:-}" /usr/local/cuda /opt/cuda; do
    [ ! -f "${root:-/usr}/include/cudaTypedefs.h" ] || return 0
  done
  fetch_cuda_headers
  export CUDAToolkit_ROOT=$fetched_cuda
}

# configure NAME [OPTION...] sets up the folder $build_root/NAME.
configure() {
  cmake -S . -B "$build_root/$1" -G Ninja "${@:2}"
}

# Sets up a build of everything, tests included, with warnings as errors.
configure_strict() {
  local require_all=OFF
  if in_ci; then require_all=ON; fi
  provide_cuda_headers
  configure "$@" -DOLMEM_WERROR=ON -DOLMEM_REQUIRE_ALL=$require_all
}

# compile NAME [OPTION...]
compile() {
  cmake --build "$build_root/$1" -j "$jobs" "${@:2}"
}
