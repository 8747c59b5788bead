#!/usr/bin/env bash
# Uses the installed tree as an outside project would. The argument names one of the functions.
# shellcheck source=unittests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

cp "$checkout/examples/tour.c" .
sanitize=${SANITIZE:+-fsanitize=$SANITIZE}
export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig

install_and_move() {
  "$CMAKE" --install "$BUILD" --prefix "$scratch/first"
  rm -rf "$PREFIX"
  mv "$scratch/first" "$PREFIX"
  local file
  for file in include/olmem/{OffloadAPI,olmem,plugin}.h lib/libolmem.so bin/olmem \
    lib/olmem/plugins/{host,sim}.so lib/olmem/compat/libLLVMOffload.so.2{2,3}.1; do
    [ -f "$PREFIX/$file" ] || fail "$file was not installed"
  done
}

headers_stand_alone() {
  local header flags=(-Wall -Wextra -Wconversion -pedantic -Werror -fsyntax-only -I "$PREFIX/include")
  for header in "$PREFIX"/include/olmem/*.h; do
    echo "#include <olmem/${header##*/}>" >only.c
    "$CC" -std=c11 "${flags[@]}" only.c
    "$CC" -x c++ -std=c++17 "${flags[@]}" only.c
  done
}

nothing_points_outside() {
  local file
  if grep -rIlF -e "$checkout/" -e "$BUILD/" "$PREFIX"; then
    fail "these files name the source or the build tree"
  fi
  while read -r file; do
    if readelf -d "$file" 2>/dev/null | grep -E 'R(UN)?PATH.*[[:]/'; then
      fail "$file has an absolute search path"
    fi
  done < <(find "$PREFIX" -type f)
}

tool_finds_plugins() {
  "$PREFIX/bin/olmem" devices | tee devices.txt
  grep -qi simulated devices.txt || fail "the simulated device is not listed"
}

compile() {
  local flags
  read -ra flags <<<"$sanitize $(pkg-config --cflags --libs olmem)"
  "$CC" "$@" "${flags[@]}"
}

run_tour() {
  "$1" | tee tour.txt
  grep -q "there and back again" tour.txt || fail "the program did not copy"
}

with_pkg_config() {
  compile tour.c -o tour
  run_tour ./tour
}

with_find_package() {
  cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(user C)
find_package(olmem 1.0 REQUIRED)
add_executable(tour tour.c)
target_link_libraries(tour PRIVATE olmem::olmem)
END
  "$CMAKE" -S . -B build -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_C_FLAGS="$sanitize"
  "$CMAKE" --build build
  run_tour build/tour
}

in_llvms_place() {
  if ! command -v llvm-config-14 >/dev/null; then
    echo "Skipped: OffloadPrint.hpp needs LLVM's Support library (llvm-14-dev)"
    exit 77
  fi
  local llvm=$PREFIX/lib/olmem flags
  read -ra flags <<<"$sanitize $(llvm-config-14 --ldflags --libs support | xargs)"
  c++ -std=c++17 -Wall -Wextra -Werror "$checkout/unittests/install/llvm_client.cpp" -o client \
    -I "$llvm/include/offload" -L "$llvm/lib" -Wl,-rpath,"$llvm/lib" -lLLVMOffload \
    -isystem "$(llvm-config-14 --includedir)" "${flags[@]}"
  readelf -d client | grep 'NEEDED.*libLLVMOffload.so.23.1' || fail "it is not bound to LLVM's name"
  ./client | tail -n 3 | diff - <(
    echo 'OL_DEVICE_TYPE_GPU (struct ol_dimensions_t){.x = 1024, .y = 1024, .z = 64}'
    echo 'OL_DEVICE_TYPE_HOST (struct ol_dimensions_t){.x = 1, .y = 1, .z = 1}'
    echo 'OL_SUCCESS OL_ERRC_INVALID_NULL_POINTER unknown enumerator'
  )
}

api_example_runs() {
  example_from api.md c >example.c
  compile example.c -o example
  ./example
}

readme_example_runs() {
  cat >example.c <<END
#include <olmem/olmem.h>
static ol_device_handle_t gpu, host;
static bool note(ol_device_handle_t device, void *unused) {
  *(gpu ? &host : &gpu) = device;
  return true;
}
int main(void) {
  ol_queue_handle_t queue;
  char input[100] = "";
  size_t size = sizeof input;
  if (olInit(0) || olIterateDevices(note, 0) || olCreateQueue(gpu, &queue)) return 1;
$(example_from ../README.md c | sed -E 's/^(ol.*);$/if (\1) return 1;/')
  return olSyncQueue(queue) || olShutDown();
}
END
  compile example.c -o example
  ./example
}

plugin_example_loads() {
  example_from plugins.md c >example.c
  example_from plugins.md sh >example.sh
  PATH=$PREFIX/bin:$PATH bash -e example.sh | tee devices.txt
  grep -q 'example:0 .* Example' devices.txt || fail "the plugin's device is not listed"
}

"$1"
