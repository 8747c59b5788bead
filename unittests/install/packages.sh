#!/usr/bin/env bash
# Installs a copy of the checkout in each way but CMake's own, and uses each result from outside.
# pip needs its index.
#
#   packages.sh BUILD [FUNCTION...]    BUILD has the stand-in driver and the launcher's scenes
build=$(realpath "$1")
shift
# shellcheck source=unittests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

export OLMEM_SIM_DEVICES=1 CMAKE_GENERATOR=Ninja PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1
export XDG_CACHE_HOME=$scratch/cache
unset PYTHONPATH LD_LIBRARY_PATH OLMEM_PLUGIN_PATH

# A repository of its own, so that a git URL sees what is not committed yet.
mkdir source
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
  tar -C "$checkout" --null --ignore-failed-read -cT - | tar -C source -x
git -C source init --quiet --initial-branch=main
git -C source add .
git -C source -c user.name=test -c user.email=test@localhost commit --quiet --message=copy
cp "$checkout/tools/traces/gpt2_train.trace" "$checkout/examples/tour.c" .

quietly() {
  "$@" >log.txt 2>&1 || fail "$* failed: $(cat log.txt)"
}

# use_command OLMEM
use_command() {
  quietly "$1" replay --device sim:0 gpt2_train.trace
  grep -qi 'peak' log.txt || fail "$1 did not replay: $(cat log.txt)"
  LD_LIBRARY_PATH=$build/tests/cuda-standin quietly "$1" run --stats -- \
    "$build/tests/launcher/scenes" "$build/tests/cuda-images/kernels.ptx" managed_memory
  grep -q 'device allocations served: 1 ' log.txt || fail "$1 run served nothing: $(cat log.txt)"
}

# use_module PYTHON FOLDER SETUP. Asking for a GPU that cannot exist gets as far as the library.
use_module() {
  quietly "$1" -c "${3:-}
import importlib.metadata, olmem._build, unittest
assert importlib.metadata.entry_points(group='torch.backends')['olmem'].load()
assert all((olmem._build.SOURCES / name).exists() for name in ('allocator.cpp', 'olmem/olmem.h'))
assert olmem.__file__.startswith('$2'), olmem.__file__
with unittest.TestCase().assertRaisesRegex(RuntimeError, 'olmem: '):
    olmem.stats(999)"
}

# use_flang OLMEM_FLANG
use_flang() {
  if ! command -v flang-22 >/dev/null; then
    echo "$1 is not tried: flang-22 is not installed"
    return
  fi
  printf '%s\n' 'use cudafor' 'real, device, allocatable :: x(:)' 'real :: y(3)' \
    'allocate(x(3), source=2.0)' 'y = x' 'if (sum(y) /= 6) error stop' 'end' >sum.cuf
  quietly "$1" sum.cuf -o sum
  quietly ./sum
}

run_tour() {
  quietly "$1"
  grep -q "there and back again" log.txt || fail "$1 did not copy"
}

# The builds are not optimised, which makes them several times faster.
pip_build() {
  env -u CUDAToolkit_ROOT environment/bin/pip "$@" --config-settings=cmake.build-type=Debug
}

with_pip() {
  python3 -m venv environment
  pip_build wheel --wheel-dir wheels "git+file://$scratch/source"
  environment/bin/pip install wheels/olmem-*-py3-none-linux_*.whl
  use_command environment/bin/olmem
  use_flang environment/bin/olmem-flang
  use_module environment/bin/python "$scratch/environment"
  local prefix flags
  prefix=$(environment/bin/python -c 'import olmem; print(olmem.__path__[0])')
  read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs olmem)
  cc tour.c -o tour "${flags[@]}"
  run_tour ./tour
  environment/bin/pip uninstall --yes olmem
  [ -z "$(find environment -type f -path '*olmem*')" ] || fail "pip has left files behind"

  pip_build install --target target ./source
  PYTHONPATH=$scratch/target use_command target/bin/olmem
  PYTHONPATH=$scratch/target use_module environment/bin/python "$scratch/target"
}

with_dpkg() {
  quietly cmake -S source -B debian -DBUILD_TESTING=OFF -DOLMEM_EXAMPLES=OFF -DCMAKE_BUILD_TYPE=Debug
  quietly cmake --build debian
  (cd debian && quietly cpack -G DEB)
  dpkg-deb --field debian/olmem_*.deb Depends | grep -q libc6 || fail "it depends on no C library"
  dpkg-deb --extract debian/olmem_*.deb root
  rm -r debian
  [ "$(ls root)" = usr ] || fail "the package has files outside /usr"
  use_command root/usr/bin/olmem
  use_flang root/usr/bin/olmem-flang
  use_module python3 "$scratch/root" \
    "import site; site.addsitedir('$scratch/root/usr/lib/python3/dist-packages')"
}

# build_parent COMMANDS. olmem lies at the same place for both ways, so the second compiles little.
build_parent() {
  mkdir -p parent
  cat >parent/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(parent C)
include(CTest)
set(before "\${CMAKE_BUILD_TYPE},\${CMAKE_C_FLAGS},\${CMAKE_C_FLAGS_RELEASE},\${BUILD_TESTING}")
$1
set(after "\${CMAKE_BUILD_TYPE},\${CMAKE_C_FLAGS},\${CMAKE_C_FLAGS_RELEASE},\${BUILD_TESTING}")
if(NOT after STREQUAL before OR TARGET conformance)
  message(FATAL_ERROR "olmem has added its tests, or changed \${before} to \${after}")
endif()
add_executable(tour ../tour.c)
target_link_libraries(tour PRIVATE olmem::olmem)
END
  quietly cmake -S parent -B parent/build
  quietly cmake --build parent/build --target tour
  run_tour parent/build/tour
  if ninja -C parent/build -t commands CMakeFiles/tour.dir/"$scratch"/tour.c.o | tail -n 1 |
    grep -E -- ' -(O|W|D_GNU|std)'; then
    fail "olmem's flags have reached the parent's program"
  fi
  quietly cmake --build parent/build --target olmem_command
  use_command parent/build/_deps/olmem-build/bin/olmem
}

as_subproject() {
  build_parent "include(FetchContent)
FetchContent_Declare(olmem GIT_REPOSITORY file://$scratch/source GIT_TAG main)
FetchContent_MakeAvailable(olmem)"
  build_parent "add_subdirectory(build/_deps/olmem-src _deps/olmem-build EXCLUDE_FROM_ALL)"
}

[ $# -gt 0 ] || set -- with_pip with_dpkg as_subproject
for check in "$@"; do
  started=$SECONDS
  "$check"
  echo "$check passed in $((SECONDS - started)) s"
done
