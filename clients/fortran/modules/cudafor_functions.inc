! The functions of cudafor that runtime/cudafor has in C.

  ! Errors
  interface
    integer function cudaGetLastError() bind(c, name="olm_cudaGetLastError")
    end function
    integer function cudaPeekAtLastError() bind(c, name="olm_cudaPeekAtLastError")
    end function
  end interface

  ! Devices
  interface
    integer function cudaGetDeviceCount(numdev) bind(c, name="olm_cudaGetDeviceCount")
      integer, intent(out) :: numdev
    end function
    integer function cudaSetDevice(devnum) bind(c, name="olm_cudaSetDevice")
      integer, value :: devnum
    end function
    integer function cudaGetDevice(devnum) bind(c, name="olm_cudaGetDevice")
      integer, intent(out) :: devnum
    end function
    integer function cudaDeviceSynchronize() bind(c, name="olm_cudaDeviceSynchronize")
    end function
    integer function cudaDeviceReset() bind(c, name="olm_cudaDeviceReset")
    end function
    integer function cudaDeviceGetAttribute(val, attr, dev) &
        bind(c, name="olm_cudaDeviceGetAttribute")
      integer, intent(out) :: val
      integer, value :: attr, dev
    end function
    integer function cudaDeviceGetLimit(val, limit) bind(c, name="olm_cudaDeviceGetLimit")
      integer(8), intent(out) :: val
      integer, value :: limit
    end function
    integer function cudaDeviceSetLimit(limit, val) bind(c, name="olm_cudaDeviceSetLimit")
      integer, value :: limit
      integer(8), value :: val
      !dir$ ignore_tkr (k) val
    end function
    integer function cudaDeviceGetStreamPriorityRange(leastPriority, greatestPriority) &
        bind(c, name="olm_cudaDeviceGetStreamPriorityRange")
      integer, intent(out) :: leastPriority, greatestPriority
    end function
    integer function cudaDeviceCanAccessPeer(canAccessPeer, device, peerDevice) &
        bind(c, name="olm_cudaDeviceCanAccessPeer")
      integer, intent(out) :: canAccessPeer
      integer, value :: device, peerDevice
    end function
    integer function cudaDeviceEnablePeerAccess(peerDevice, flags) &
        bind(c, name="olm_cudaDeviceEnablePeerAccess")
      integer, value :: peerDevice, flags
    end function
    integer function cudaDeviceDisablePeerAccess(peerDevice) &
        bind(c, name="olm_cudaDeviceDisablePeerAccess")
      integer, value :: peerDevice
    end function
    integer function cudaDriverGetVersion(iversion) bind(c, name="olm_cudaDriverGetVersion")
      integer, intent(out) :: iversion
    end function
    integer function cudaRuntimeGetVersion(iversion) bind(c, name="olm_cudaRuntimeGetVersion")
      integer, intent(out) :: iversion
    end function
    integer function cudaMemGetInfo(free, total) bind(c, name="olm_cudaMemGetInfo")
      integer(8), intent(out) :: free, total
    end function
  end interface

  ! Streams and events
  interface
    integer function cudaStreamCreate(stream) bind(c, name="olm_cudaStreamCreate")
      integer(8), intent(out) :: stream
    end function
    integer function cudaStreamCreateWithFlags(stream, flags) &
        bind(c, name="olm_cudaStreamCreateWithFlags")
      integer(8), intent(out) :: stream
      integer, value :: flags
    end function
    integer function cudaStreamCreateWithPriority(stream, flags, priority) &
        bind(c, name="olm_cudaStreamCreateWithPriority")
      integer(8), intent(out) :: stream
      integer, value :: flags, priority
    end function
    integer function cudaStreamDestroy(stream) bind(c, name="olm_cudaStreamDestroy")
      integer(8), value :: stream
      !dir$ ignore_tkr (k) stream
    end function
    integer function cudaStreamSynchronize(stream) bind(c, name="olm_cudaStreamSynchronize")
      integer(8), value :: stream
      !dir$ ignore_tkr (k) stream
    end function
    integer function cudaStreamQuery(stream) bind(c, name="olm_cudaStreamQuery")
      integer(8), value :: stream
      !dir$ ignore_tkr (k) stream
    end function
    integer function cudaStreamWaitEvent(stream, event, flags) &
        bind(c, name="olm_cudaStreamWaitEvent")
      import
      integer(8), value :: stream
      type(cudaEvent), intent(in) :: event
      integer, value :: flags
      !dir$ ignore_tkr (k) stream
    end function
    integer function cudaEventCreate(event) bind(c, name="olm_cudaEventCreate")
      import
      type(cudaEvent), intent(out) :: event
    end function
    integer function cudaEventCreateWithFlags(event, flags) &
        bind(c, name="olm_cudaEventCreateWithFlags")
      import
      type(cudaEvent), intent(out) :: event
      integer, value :: flags
    end function
    integer function cudaEventDestroy(event) bind(c, name="olm_cudaEventDestroy")
      import
      type(cudaEvent), intent(in) :: event
    end function
    integer function cudaEventRecord(event, stream) bind(c, name="olm_cudaEventRecord")
      import
      type(cudaEvent), intent(in) :: event
      integer(8), value :: stream
      !dir$ ignore_tkr (k) stream
    end function
    integer function cudaEventSynchronize(event) bind(c, name="olm_cudaEventSynchronize")
      import
      type(cudaEvent), intent(in) :: event
    end function
    integer function cudaEventQuery(event) bind(c, name="olm_cudaEventQuery")
      import
      type(cudaEvent), intent(in) :: event
    end function
    integer function cudaEventElapsedTime(time, start, end) &
        bind(c, name="olm_cudaEventElapsedTime")
      import
      real, intent(out) :: time
      type(cudaEvent), intent(in) :: start, end
    end function
  end interface

  interface cudaforSetDefaultStream
    integer function set_thread_stream(stream) bind(c, name="olm_set_thread_stream")
      integer(8), value :: stream
      !dir$ ignore_tkr (k) stream
    end function
    integer function set_array_stream(devptr, stream) bind(c, name="olm_set_array_stream")
      type(*), dimension(..) :: devptr
      integer(8), value :: stream
      !dir$ ignore_tkr (k) stream, (d) devptr
    end function
  end interface
  interface cudaforGetDefaultStream
    integer(8) function get_thread_stream() bind(c, name="olm_get_thread_stream")
    end function
    integer(8) function get_array_stream(devptr) bind(c, name="olm_get_array_stream")
      type(*), dimension(..) :: devptr
      !dir$ ignore_tkr (d) devptr
    end function
  end interface
  private :: set_thread_stream, set_array_stream, get_thread_stream, get_array_stream

  ! Memory. Counts are in elements of a variable, and in bytes for a c_ptr or c_devptr.
  interface
    integer function cudaMalloc(devptr, count) bind(c, name="olm_cudaMalloc")
      type(*), dimension(..) :: devptr
      integer(8), value :: count
      !dir$ ignore_tkr (k) count, (d) devptr
    end function
    integer function cudaMallocAsync(devptr, count, stream) bind(c, name="olm_cudaMallocAsync")
      type(*), dimension(..) :: devptr
      integer(8), value :: count, stream
      !dir$ ignore_tkr (k) count, (k) stream, (d) devptr
    end function
    integer function cudaMallocManaged(devptr, count, flags) bind(c, name="olm_cudaMallocManaged")
      type(*), dimension(..) :: devptr
      integer(8), value :: count
      integer, intent(in), optional :: flags
      !dir$ ignore_tkr (k) count, (d) devptr
    end function
    integer function cudaMallocPitch(devptr, pitch, width, height) &
        bind(c, name="olm_cudaMallocPitch")
      type(*), dimension(..) :: devptr, pitch
      integer(8), value :: width, height
      !dir$ ignore_tkr (k) width, (k) height, (d) devptr
    end function
    integer function cudaFree(devptr) bind(c, name="olm_cudaFree")
      type(*), dimension(..) :: devptr
      !dir$ ignore_tkr (d) devptr
    end function
    integer function cudaFreeAsync(devptr, stream) bind(c, name="olm_cudaFreeAsync")
      type(*), dimension(..) :: devptr
      integer(8), value :: stream
      !dir$ ignore_tkr (k) stream, (d) devptr
    end function
    integer function cudaMallocHost(hostptr, size) bind(c, name="olm_cudaMallocHost")
      import
      type(c_ptr), intent(out) :: hostptr
      integer(8), value :: size
      !dir$ ignore_tkr (k) size
    end function
    integer function cudaHostAlloc(hostptr, size, flags) bind(c, name="olm_cudaHostAlloc")
      import
      type(c_ptr), intent(out) :: hostptr
      integer(8), value :: size
      integer, value :: flags
      !dir$ ignore_tkr (k) size
    end function
    integer function cudaFreeHost(hostptr) bind(c, name="olm_cudaFreeHost")
      import
      type(c_ptr), value :: hostptr
    end function
    integer function cudaHostRegister(hostptr, count, flags) bind(c, name="olm_cudaHostRegister")
      import
      type(c_ptr), value :: hostptr
      integer(8), value :: count
      integer, value :: flags
      !dir$ ignore_tkr (k) count
    end function
    integer function cudaHostUnregister(hostptr) bind(c, name="olm_cudaHostUnregister")
      import
      type(c_ptr), value :: hostptr
    end function
    integer function cudaHostGetDevicePointer(devptr, hostptr, flags) &
        bind(c, name="olm_cudaHostGetDevicePointer")
      import
      type(c_devptr), intent(out) :: devptr
      type(c_ptr), value :: hostptr
      integer, value :: flags
    end function
    integer function cudaMemPrefetchAsync(devptr, count, device, stream) &
        bind(c, name="olm_cudaMemPrefetchAsync")
      type(*), dimension(..) :: devptr
      integer(8), value :: count
      integer, value :: device
      type(*), dimension(..), optional :: stream
      !dir$ ignore_tkr (k) count, (d) devptr
    end function
    integer function cudaMemAdvise(devptr, count, advice, device) bind(c, name="olm_cudaMemAdvise")
      type(*), dimension(..) :: devptr
      integer(8), value :: count
      integer, value :: advice, device
      !dir$ ignore_tkr (k) count, (d) devptr
    end function
  end interface

  ! Copies and fills, in the same units
  interface
    integer function cudaMemcpy(dst, src, count, kdir) bind(c, name="olm_cudaMemcpy")
      type(*), dimension(..) :: dst, src
      integer(8), value :: count
      type(*), dimension(..), optional :: kdir
      !dir$ ignore_tkr (k) count, (d) dst, (d) src
    end function
    integer function cudaMemcpyAsync(dst, src, count, kdir, stream) &
        bind(c, name="olm_cudaMemcpyAsync")
      type(*), dimension(..) :: dst, src
      integer(8), value :: count
      type(*), dimension(..), optional :: kdir, stream
      !dir$ ignore_tkr (k) count, (d) dst, (d) src
    end function
    integer function cudaMemcpy2D(dst, dpitch, src, spitch, width, height, kdir) &
        bind(c, name="olm_cudaMemcpy2D")
      type(*), dimension(..) :: dst, src
      integer(8), value :: dpitch, spitch, width, height
      type(*), dimension(..), optional :: kdir
      !dir$ ignore_tkr (k) dpitch, (k) spitch, (k) width, (k) height, (d) dst, (d) src
    end function
    integer function cudaMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kdir, stream) &
        bind(c, name="olm_cudaMemcpy2DAsync")
      type(*), dimension(..) :: dst, src
      integer(8), value :: dpitch, spitch, width, height
      type(*), dimension(..), optional :: kdir, stream
      !dir$ ignore_tkr (k) dpitch, (k) spitch, (k) width, (k) height, (d) dst, (d) src
    end function
    integer function cudaMemcpyPeer(dst, dstdev, src, srcdev, count) &
        bind(c, name="olm_cudaMemcpyPeer")
      type(*), dimension(..) :: dst, src
      integer, value :: dstdev, srcdev
      integer(8), value :: count
      !dir$ ignore_tkr (k) count, (d) dst, (d) src
    end function
    integer function cudaMemcpyPeerAsync(dst, dstdev, src, srcdev, count, stream) &
        bind(c, name="olm_cudaMemcpyPeerAsync")
      type(*), dimension(..) :: dst, src
      integer, value :: dstdev, srcdev
      integer(8), value :: count, stream
      !dir$ ignore_tkr (k) count, (k) stream, (d) dst, (d) src
    end function
    integer function cudaMemset(devptr, value, count) bind(c, name="olm_cudaMemset")
      type(*), dimension(..) :: devptr, value
      integer(8), value :: count
      !dir$ ignore_tkr (k) count, (d) devptr
    end function
    integer function cudaMemsetAsync(devptr, value, count, stream) &
        bind(c, name="olm_cudaMemsetAsync")
      type(*), dimension(..) :: devptr, value
      integer(8), value :: count, stream
      !dir$ ignore_tkr (k) count, (k) stream, (d) devptr
    end function
    integer function cudaMemset2D(devptr, pitch, value, width, height) &
        bind(c, name="olm_cudaMemset2D")
      type(*), dimension(..) :: devptr, value
      integer(8), value :: pitch, width, height
      !dir$ ignore_tkr (k) pitch, (k) width, (k) height, (d) devptr
    end function
    integer function cudaMemset2DAsync(devptr, pitch, value, width, height, stream) &
        bind(c, name="olm_cudaMemset2DAsync")
      type(*), dimension(..) :: devptr, value
      integer(8), value :: pitch, width, height, stream
      !dir$ ignore_tkr (k) pitch, (k) width, (k) height, (k) stream, (d) devptr
    end function
  end interface
