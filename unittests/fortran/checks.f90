! Assertions, and the interfaces of probe.c and of the stream query.
module checks
  use iso_c_binding
  implicit none
  integer(c_int), parameter :: pinned_kind = 0, device_kind = 1, managed_kind = 2
  integer :: check_count = 0

  interface
    integer(c_int64_t) function live_bytes(kind) bind(c)
      import
      integer(c_int), value :: kind
    end function
    integer(c_int64_t) function reserved_bytes(kind) bind(c)
      import
      integer(c_int), value :: kind
    end function
    subroutine set_limit(kind, bytes) bind(c)
      import
      integer(c_int), value :: kind
      integer(c_int64_t), value :: bytes
    end subroutine
    integer(c_int64_t) function create_stream() bind(c)
      import
    end function
    subroutine destroy_stream(stream) bind(c)
      import
      integer(c_int64_t), value :: stream
    end subroutine
    subroutine launch_write(stream, array, byte, size) bind(c)
      import
      integer(c_int64_t), value :: stream, size
      type(*) :: array(*)
      !dir$ ignore_tkr(d) array
      integer(c_int), value :: byte
    end subroutine
    integer(c_int64_t) function address_of(array) bind(c)
      import
      type(*) :: array(*)
      !dir$ ignore_tkr(d) array
    end function
    integer(c_int) function kind_of(array) bind(c)
      import
      integer :: array(*)
      !dir$ ignore_tkr array
    end function
    integer(c_int) function device_of(array) bind(c)
      import
      type(*) :: array(*)
      !dir$ ignore_tkr(d) array
    end function
    logical(c_bool) function set_device_from_c(device) bind(c)
      import
      integer(c_int), value :: device
    end function
    integer(c_int64_t) function transfer_calls() bind(c)
      import
    end function
    logical(c_bool) function has_pending_work(stream) bind(c)
      import
      integer(c_int64_t), value :: stream
    end function
    integer(c_int64_t) function stream_of(array) bind(c, name="_FortranACUFGetAssociatedStream")
      import
      type(*) :: array(*)
      !dir$ ignore_tkr(d) array
    end function
  end interface

contains

  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop "failed: " // what
    check_count = check_count + 1
  end subroutine

  ! This file is plain Fortran, which gives the array to the C library's free.
  subroutine reset(array)
    integer, allocatable, intent(out) :: array(:)
  end subroutine

  ! The pool that device variables come from.
  integer(c_int) function device_pool()
    character :: setting
    call get_environment_variable("NV_CUDAFOR_DEVICE_IS_MANAGED", setting)
    device_pool = merge(managed_kind, device_kind, setting == "1")
  end function

  ! Static variables keep their blocks for as long as the program runs.
  subroutine finish(static_bytes)
    integer, intent(in), optional :: static_bytes
    integer(8) :: live
    live = live_bytes(pinned_kind) + live_bytes(device_kind) + live_bytes(managed_kind)
    if (present(static_bytes)) live = live - static_bytes
    call check(live == 0, "nothing is live at the end")
    print "(i0, a)", check_count, " checks passed"
  end subroutine
end module
