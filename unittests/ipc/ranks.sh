#!/usr/bin/env bash
# Runs ranks.c with each kind of pool, or with the settings that the arguments give.
# OLMEM_TEST_NCCL names a folder with NCCL's include/ and lib/.
# shellcheck source=unittests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

if ! { command -v nvcc && nvidia-smi -L && ompi_info -a --parsable; } 2>&1 |
  grep ':mpi_cuda_support:value:true' >/dev/null; then
  echo "skipped: it needs an NVIDIA GPU, nvcc and a CUDA-aware Open MPI"
  exit 77
fi

flags=(-I "$PREFIX/include" -L "$PREFIX/lib" -lolmem -lcuda)
export LD_LIBRARY_PATH=$PREFIX/lib:${LD_LIBRARY_PATH:-}
expected=$'bytes arrived\nhandles arrived'
if [ -n "${OLMEM_TEST_NCCL:-}" ]; then
  flags+=(-DWITH_NCCL -I "$OLMEM_TEST_NCCL/include" -L "$OLMEM_TEST_NCCL/lib" -l:libnccl.so.2)
  LD_LIBRARY_PATH+=:$OLMEM_TEST_NCCL/lib
  expected+=$'\nsums arrived'
fi
nvcc -ccbin=mpicc -O2 "$checkout/unittests/ipc/ranks.c" "${flags[@]}" -o ranks

[ $# -gt 0 ] || set -- OLMEM_WHOLE_ALLOCATIONS=1 OLMEM_VIRTUAL_MEMORY=0 OLMEM_VIRTUAL_MEMORY=1
for setting in "$@"; do
  echo "$setting"
  env "$setting" mpirun --allow-run-as-root --oversubscribe -n 2 ./ranks >out.txt 2>errors.txt ||
    fail "$(cat out.txt errors.txt)"
  cat out.txt errors.txt
  [ "$(cat out.txt)" = "$expected" ] || fail "something has not arrived"
  if [ "$setting" != OLMEM_VIRTUAL_MEMORY=1 ] && grep -q cuIpc errors.txt; then
    fail "MPI has lost its fast path"
  fi
done
