package dev.gda.gpu.driver;

/** The drivers' numbers that are used, with their names in the vendors' headers. A test compares them with those. */
public enum Constant {
    INVALID_VALUE("CUDA_ERROR_INVALID_VALUE", 1, "hipErrorInvalidValue", 1),
    OUT_OF_MEMORY("CUDA_ERROR_OUT_OF_MEMORY", 2, "hipErrorOutOfMemory", 2),
    NOT_FOUND("CUDA_ERROR_NOT_FOUND", 500, "hipErrorNotFound", 500),
    NOT_READY("CUDA_ERROR_NOT_READY", 600, "hipErrorNotReady", 600),
    PEER_ENABLED("CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", 704, "hipErrorPeerAccessAlreadyEnabled", 704),

    MULTIPROCESSORS("CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT", 16, "hipDeviceAttributeMultiprocessorCount", 63),
    WARP_SIZE("CU_DEVICE_ATTRIBUTE_WARP_SIZE", 10, "hipDeviceAttributeWarpSize", 87),
    MAJOR("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR", 75, "hipDeviceAttributeComputeCapabilityMajor", 23),
    MINOR("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR", 76, "hipDeviceAttributeComputeCapabilityMinor", 61),
    WRITES_ORDERING("CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING", 118, "0", 0),
    ORDERED_FOR_OWNER("CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER", 100, "0", 0),
    PEER_ACCESS("CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED", 2, "hipDevP2PAttrAccessSupported", 1),
    PEER_ATOMICS("CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED", 3, "hipDevP2PAttrNativeAtomicSupported", 2),
    POINTER_DEVICE("CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL", 9, "HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL", 9),
    POINTER_SYNC("CU_POINTER_ATTRIBUTE_SYNC_MEMOPS", 6, "HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS", 6),
    DYNAMIC_SHARED_BYTES("CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES", 8, "8", 8),
    LOCAL_BYTES("CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES", 3, "3", 3),
    STACK_LIMIT("CU_LIMIT_STACK_SIZE", 0, "0", 0),
    DMA_BUF_HANDLE("CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD", 1, "0", 0),

    /** Coarse-grained memory would show a running kernel neither a peer's stores nor a NIC's. */
    FINE_GRAINED("0", 0, "hipDeviceMallocFinegrained", 1),
    /** {@code hipDeviceMallocUncached}, from ROCm 5.7 on. */
    UNCACHED("0", 0, "3", 3),
    COARSE_GRAINED("0", 0, "HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED", 4),
    POINTER_INFO_BYTES("0", 0, "sizeof(hsa_amd_pointer_info_t)", 56),
    POINTER_INFO_FLAGS("0", 0, "offsetof(hsa_amd_pointer_info_t, global_flags)", 48),
    AS_DESCRIPTOR("CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR", 1, "hipMemHandleTypePosixFileDescriptor", 1),
    AS_FABRIC("CU_MEM_HANDLE_TYPE_FABRIC", 8, "0", 0),
    FABRIC_HANDLE_BYTES("sizeof(CUmemFabricHandle)", 64, "0", 0),
    ON_DEVICE("CU_MEM_LOCATION_TYPE_DEVICE", 1, "hipMemLocationTypeDevice", 1),
    READ_WRITE("CU_MEM_ACCESS_FLAGS_PROT_READWRITE", 3, "hipMemAccessFlagsProtReadWrite", 3),
    PINNED_FOR_ALL(
            "CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP",
            3,
            "hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent",
            0x40000003),
    PIN_FOR_ALL(
            "CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP",
            3,
            "hipHostRegisterPortable | hipHostRegisterMapped",
            3),
    PIN_REGISTERS("CU_MEMHOSTREGISTER_IOMEMORY", 4, "hipHostRegisterIoMemory", 4),
    PIN_READ_ONLY("CU_MEMHOSTREGISTER_READ_ONLY", 8, "0", 0),
    IPC_ENABLE_PEER("CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS", 1, "1", 1),
    IPC_HANDLE_BYTES("sizeof(CUipcMemHandle)", 64, "sizeof(hipIpcMemHandle_t)", 64),
    NON_BLOCKING("CU_STREAM_NON_BLOCKING", 1, "hipStreamNonBlocking", 1),
    UNTIMED("CU_EVENT_DISABLE_TIMING", 2, "hipEventDisableTiming", 2),
    CAPTURE_RELAXED("CU_STREAM_CAPTURE_MODE_RELAXED", 2, "hipStreamCaptureModeRelaxed", 2);

    final String cudaName;
    final int cuda;
    final String hipName;
    final int hip;

    Constant(String cudaName, int cuda, String hipName, int hip) {
        this.cudaName = cudaName;
        this.cuda = cuda;
        this.hipName = hipName;
        this.hip = hip;
    }
}
