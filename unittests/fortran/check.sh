#!/usr/bin/env bash
# Tests of olmem-flang and of fatal errors. The argument names one of the functions.
# shellcheck source=unittests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

mkdir "a folder"
cd "a folder"
ulimit -c 0
read -ra runtimes <<<"$SANITIZER_LIBRARIES"

# fails_with PATTERN COMMAND...
fails_with() {
  if "${@:2}" >output 2>&1 || ! grep -qE -e "$1" output; then
    fail "'${*:2}' should have failed with '$1'. It said: $(<output)"
  fi
}

fatal_errors_name_the_statement() {
  local program=$BUILD/tests/fortran_fatal
  fails_with 'fatal.cuf:10.*4503599627370496' "$program" memory
  fails_with 'fatal.cuf:13.*differ in shape' "$program" shape
  fails_with 'fatal.cuf:15.*source .* not allocated' "$program" source
  fails_with 'fatal.cuf:17.*target .* not allocated' "$program" target
  fails_with "NV_CUDAFOR_DEVICE_IS_MANAGED is '%s'" env NV_CUDAFOR_DEVICE_IS_MANAGED=%s "$program" shape
  fails_with 'OLMEM_LIMIT' env OLMEM_LIMIT=plenty "$program" shape
}

installed_wrapper_builds_programs() {
  cat >plain.f90 <<'END'
module plain
  integer, parameter :: n = 3
end module
END
  cat >'round trip.CUF' <<'END'
subroutine round_trip()
  use plain
  integer, device, allocatable :: a(:)
  integer :: h(n)
  allocate(a(n), source=VALUE)
  h = a
  print "(i0)", sum(h)
end subroutine
END
  printf 'call round_trip()\nend\n' >main.cuf
  ln -s "$PREFIX/bin/olmem-flang" link

  ./link "${runtimes[@]}" -DVALUE=5 plain.f90 "$PWD/round trip.CUF" main.cuf -o together
  [ "$(./together)" = 15 ]
  ldd together | grep -F "$PREFIX/lib/libolmem.so"

  mkdir modules
  rm plain.mod
  ./link -c -J modules plain.f90
  ./link -c -O3 -g -I modules -D VALUE=7 'round trip.CUF' main.cuf
  ./link "${runtimes[@]}" main.o 'round trip.o' plain.o -lm
  [ "$(./a.out)" = 21 ]
}

any_source_can_be_cuda_fortran() {
  local wrapper=$BUILD/bin/olmem-flang
  printf '#ifdef _CUDA\nprint "(a)", "cuda"\n#endif\nend\n' >source.F90
  cp source.F90 source.CUF
  "$wrapper" -E source.CUF | grep -q '"cuda"'
  "$wrapper" -E -x cuda source.F90 | grep -q '"cuda"'
  if "$wrapper" -E source.F90 | grep '"cuda"'; then fail "a plain source has _CUDA"; fi
  printf '      integer, device :: a\nC comment\n      a =\n     & 6\n      i = a\n' >fixed.f
  printf '      print "(i0)", i\n      end\n' >>fixed.f
  "$wrapper" -cuda fixed.f
  [ "$(./a.out)" = 6 ]
}

# A module with a device procedure and a variable, and a program whose kernel uses them.
write_project() {
  cat >scale.cuf <<'END'
module scale
  real, constant :: factor = 2
contains
  attributes(device) real function scaled(x)
    real, value :: x
    scaled = factor * x
  end function
end module
END
  cat >main.cuf <<'END'
module kernels
  use scale
contains
  attributes(global) subroutine run(a)
    real :: a(:)
    a(threadIdx%x) = scaled(a(threadIdx%x))
  end subroutine
end module
use kernels
real, device :: a(4)
x = factor
print "(f3.1)", x
if (command_argument_count() > 0) call run<<<1, 4>>>(a)
end
END
}

serves_make_and_cmake() {
  write_project
  cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(example Fortran)
set_source_files_properties(scale.cuf main.cuf PROPERTIES LANGUAGE Fortran)
add_library(scale STATIC scale.cuf)
add_executable(main main.cuf)
target_link_libraries(main scale)
END
  local generator
  for generator in "Unix Makefiles" Ninja; do
    FC=$PREFIX/bin/olmem-flang "$CMAKE" -S . -B "$generator" -G "$generator" >output
    "$CMAKE" --build "$generator" >output || fail "$(<output)"
    [ "$("$generator/main")" = 2.0 ]
    fails_with 'kernels need an NVIDIA GPU' "$generator/main" launch
  done
}

kernels_compile_without_a_gpu() {
  local wrapper=$BUILD/bin/olmem-flang
  write_project
  "$wrapper" -c scale.cuf main.cuf
  "$wrapper" --offload-arch=sm_90 --keep-ptx -Wl,--gc-sections main.o scale.o
  grep -q '^.target sm_90' a.out.ptx
  grep -q 'ld.const' a.out.ptx
  if grep -E 'call|\.local' a.out.ptx; then fail "so small a kernel needs no stack"; fi
  fails_with 'main.cuf:13.*kernels need an NVIDIA GPU' ./a.out launch
}

make_other_flang() {
  printf '#!/bin/sh\necho 23.1.0\n' >other-flang
  chmod +x other-flang
}

wrapper_refuses_what_it_cannot_do() {
  local wrapper=$BUILD/bin/olmem-flang
  cat >loop.cuf <<'END'
real, device :: a(4)
!$cuf kernel do <<<*, *>>>
do i = 1, 4
  a(i) = 0
end do
end
END
  cat >kernel.cuf <<'END'
module kernels
  real :: on_host
contains
  attributes(global) subroutine run(a)
    real :: a(4)
    STATEMENT
  end subroutine
end module
end
END
  echo 'not Fortran' >bad.cuf
  make_other_flang
  fails_with 'loop.cuf:2: error: !.cuf kernel do is not supported' "$wrapper" loop.cuf
  fails_with "kernel.cuf:6: error: 'on_host' is a host variable" \
    "$wrapper" "${runtimes[@]}" -cpp '-DSTATEMENT=a = on_host' kernel.cuf
  fails_with 'kernel.cuf:6: error: device code cannot use RandomNumber' \
    "$wrapper" "${runtimes[@]}" -cpp '-DSTATEMENT=call random_number(a)' kernel.cuf
  printf 'real, device :: d(2)\nreal :: h(2)\nwhere (h > 0) h = d + 1\nend\n' >where.cuf
  fails_with 'where.cuf:3: error: .* assign it to a host array first' "$wrapper" where.cuf
  fails_with 'names no architecture' "$wrapper" --offload-arch=gfx90a kernel.cuf
  fails_with 'bad.cuf:1' "$wrapper" bad.cuf
  fails_with 'missing.cuf' "$wrapper" missing.cuf
  fails_with 'no input files' "$wrapper"
  fails_with '-o needs a value' "$wrapper" bad.cuf -o
  fails_with 'unknown argument' "$wrapper" --no-such-option bad.cuf
  fails_with 'is release 23.1.0' env OLMEM_FLANG=./other-flang "$wrapper" bad.cuf
  fails_with 'was not found' env OLMEM_FLANG=./absent "$wrapper" bad.cuf
  [ ! -e a.out ]
}

build_refuses_another_flang() {
  make_other_flang
  "$CMAKE" -S "$checkout" -B build -DBUILD_TESTING=OFF -DOLMEM_FLANG="$PWD/other-flang" >output
  grep "Skipping the CUDA Fortran runtime: .* is release '23.1.0'" output
}

"$1"
