#!/usr/bin/env bash
# The shipped library cannot abort, and holds nothing that only tests need.
#
#   release.sh LIBRARY
set -euo pipefail
symbols=$(nm "$1")
grep -q olMemAlloc <<<"$symbols"
! grep -E '__assert_fail|\babort\b|olm_lock_note|olm_memory_verify|host_fail|__wrap_' <<<"$symbols"
