! The constants and types of cudafor. The numbers are CUDA's.

  integer, parameter :: cuda_stream_kind = 8, cuda_count_kind = 8

  integer, parameter :: cudaSuccess = 0, cudaErrorInvalidValue = 1, cudaErrorMemoryAllocation = 2
  integer, parameter :: cudaErrorInitializationError = 3, cudaErrorInvalidConfiguration = 9
  integer, parameter :: cudaErrorInvalidPitchValue = 12, cudaErrorInvalidSymbol = 13
  integer, parameter :: cudaErrorInvalidHostPointer = 16, cudaErrorInvalidDevicePointer = 17
  integer, parameter :: cudaErrorInvalidMemcpyDirection = 21, cudaErrorInsufficientDriver = 35
  integer, parameter :: cudaErrorInvalidDeviceFunction = 98, cudaErrorNoDevice = 100
  integer, parameter :: cudaErrorInvalidDevice = 101, cudaErrorPeerAccessUnsupported = 217
  integer, parameter :: cudaErrorInvalidResourceHandle = 400, cudaErrorNotReady = 600
  integer, parameter :: cudaErrorIllegalAddress = 700, cudaErrorLaunchOutOfResources = 701
  integer, parameter :: cudaErrorLaunchTimeout = 702, cudaErrorPeerAccessAlreadyEnabled = 704
  integer, parameter :: cudaErrorPeerAccessNotEnabled = 705, cudaErrorAssert = 710
  integer, parameter :: cudaErrorMisalignedAddress = 716, cudaErrorLaunchFailure = 719
  integer, parameter :: cudaErrorCooperativeLaunchTooLarge = 720, cudaErrorNotSupported = 801
  integer, parameter :: cudaErrorUnknown = 999

  integer, parameter :: cudaMemcpyHostToHost = 0, cudaMemcpyHostToDevice = 1
  integer, parameter :: cudaMemcpyDeviceToHost = 2, cudaMemcpyDeviceToDevice = 3
  integer, parameter :: cudaMemcpyDefault = 4
  integer, parameter :: cudaStreamDefault = 0, cudaStreamNonBlocking = 1
  integer, parameter :: cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2
  integer, parameter :: cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2
  integer, parameter :: cudaHostAllocWriteCombined = 4
  integer, parameter :: cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1
  integer, parameter :: cudaHostRegisterMapped = 2
  integer, parameter :: cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaCpuDeviceId = -1
  integer, parameter :: cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly = 2
  integer, parameter :: cudaMemAdviseSetPreferredLocation = 3
  integer, parameter :: cudaMemAdviseUnsetPreferredLocation = 4, cudaMemAdviseSetAccessedBy = 5
  integer, parameter :: cudaMemAdviseUnsetAccessedBy = 6
  integer, parameter :: cudaLimitStackSize = 0, cudaLimitPrintfFifoSize = 1
  integer, parameter :: cudaLimitMallocHeapSize = 2
  integer, parameter :: cudaComputeModeDefault = 0, cudaComputeModeExclusive = 1
  integer, parameter :: cudaComputeModeProhibited = 2, cudaComputeModeExclusiveProcess = 3
  integer, parameter :: cudaFuncAttributeMaxDynamicSharedMemorySize = 8
  integer, parameter :: cudaFuncAttributePreferredSharedMemoryCarveout = 9
  integer(cuda_stream_kind), parameter :: cudaStreamLegacy = 1, cudaStreamPerThread = 2

  integer, parameter :: cudaDevAttrMaxThreadsPerBlock = 1, cudaDevAttrMaxBlockDimX = 2
  integer, parameter :: cudaDevAttrMaxBlockDimY = 3, cudaDevAttrMaxBlockDimZ = 4
  integer, parameter :: cudaDevAttrMaxGridDimX = 5, cudaDevAttrMaxGridDimY = 6
  integer, parameter :: cudaDevAttrMaxGridDimZ = 7, cudaDevAttrMaxSharedMemoryPerBlock = 8
  integer, parameter :: cudaDevAttrTotalConstantMemory = 9, cudaDevAttrWarpSize = 10
  integer, parameter :: cudaDevAttrMaxPitch = 11, cudaDevAttrMaxRegistersPerBlock = 12
  integer, parameter :: cudaDevAttrClockRate = 13, cudaDevAttrTextureAlignment = 14
  integer, parameter :: cudaDevAttrGpuOverlap = 15, cudaDevAttrMultiProcessorCount = 16
  integer, parameter :: cudaDevAttrKernelExecTimeout = 17, cudaDevAttrIntegrated = 18
  integer, parameter :: cudaDevAttrCanMapHostMemory = 19, cudaDevAttrComputeMode = 20
  integer, parameter :: cudaDevAttrConcurrentKernels = 31, cudaDevAttrEccEnabled = 32
  integer, parameter :: cudaDevAttrPciBusId = 33, cudaDevAttrPciDeviceId = 34
  integer, parameter :: cudaDevAttrTccDriver = 35, cudaDevAttrMemoryClockRate = 36
  integer, parameter :: cudaDevAttrGlobalMemoryBusWidth = 37, cudaDevAttrL2CacheSize = 38
  integer, parameter :: cudaDevAttrMaxThreadsPerMultiProcessor = 39
  integer, parameter :: cudaDevAttrAsyncEngineCount = 40, cudaDevAttrUnifiedAddressing = 41
  integer, parameter :: cudaDevAttrPciDomainId = 50, cudaDevAttrComputeCapabilityMajor = 75
  integer, parameter :: cudaDevAttrComputeCapabilityMinor = 76
  integer, parameter :: cudaDevAttrStreamPrioritiesSupported = 78
  integer, parameter :: cudaDevAttrGlobalL1CacheSupported = 79
  integer, parameter :: cudaDevAttrLocalL1CacheSupported = 80
  integer, parameter :: cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81
  integer, parameter :: cudaDevAttrMaxRegistersPerMultiprocessor = 82, cudaDevAttrManagedMemory = 83
  integer, parameter :: cudaDevAttrIsMultiGpuBoard = 84, cudaDevAttrMultiGpuBoardGroupID = 85
  integer, parameter :: cudaDevAttrHostNativeAtomicSupported = 86
  integer, parameter :: cudaDevAttrSingleToDoublePrecisionPerfRatio = 87
  integer, parameter :: cudaDevAttrPageableMemoryAccess = 88
  integer, parameter :: cudaDevAttrConcurrentManagedAccess = 89
  integer, parameter :: cudaDevAttrComputePreemptionSupported = 90
  integer, parameter :: cudaDevAttrCanUseHostPointerForRegisteredMem = 91
  integer, parameter :: cudaDevAttrCooperativeLaunch = 95
  integer, parameter :: cudaDevAttrMaxSharedMemoryPerBlockOptin = 97
  integer, parameter :: cudaDevAttrDirectManagedMemAccessFromHost = 101
  integer, parameter :: cudaDevAttrMaxBlocksPerMultiprocessor = 106
  integer, parameter :: cudaDevAttrMaxPersistingL2CacheSize = 108
  integer, parameter :: cudaDevAttrReservedSharedMemoryPerBlock = 111
  integer, parameter :: cudaDevAttrClusterLaunch = 120

  type, bind(c) :: cudaEvent
    integer(8), private :: number
  end type

  type :: cudaFuncAttributes
    integer(cuda_count_kind) :: sharedSizeBytes, constSizeBytes, localSizeBytes
    integer :: maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA
  end type

  type :: cudaDeviceProp
    character(256) :: name
    integer(1) :: uuid(16)
    integer :: maxThreadsDim(3), maxGridSize(3)
    integer(cuda_count_kind) :: totalGlobalMem, sharedMemPerBlock, totalConstMem, memPitch
    integer(cuda_count_kind) :: textureAlignment, sharedMemPerMultiprocessor, sharedMemPerBlockOptin
    integer(cuda_count_kind) :: reservedSharedMemPerBlock
    integer :: maxThreadsPerBlock, warpSize, regsPerBlock, clockRate, deviceOverlap
    integer :: multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory
    integer :: computeMode, concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, tccDriver
    integer :: memoryClockRate, memoryBusWidth, l2CacheSize, maxThreadsPerMultiProcessor
    integer :: asyncEngineCount, unifiedAddressing, pciDomainID, major, minor
    integer :: streamPrioritiesSupported, globalL1CacheSupported, localL1CacheSupported
    integer :: regsPerMultiprocessor, managedMemory, isMultiGpuBoard, multiGpuBoardGroupID
    integer :: hostNativeAtomicSupported, singleToDoublePrecisionPerfRatio, pageableMemoryAccess
    integer :: concurrentManagedAccess, computePreemptionSupported
    integer :: canUseHostPointerForRegisteredMem, cooperativeLaunch, directManagedMemAccessFromHost
    integer :: maxBlocksPerMultiProcessor, persistingL2CacheMaxSize, clusterLaunch
  end type
