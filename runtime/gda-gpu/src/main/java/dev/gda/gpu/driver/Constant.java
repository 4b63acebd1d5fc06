package dev.gda.gpu.driver;

/** The drivers' numbers that are used, with their names in the vendors' headers. A test compares them with those. */
public enum Constant {
    OUT_OF_MEMORY("CUDA_ERROR_OUT_OF_MEMORY", 2, "hipErrorOutOfMemory", 2),
    NOT_FOUND("CUDA_ERROR_NOT_FOUND", 500, "hipErrorNotFound", 500),
    NOT_READY("CUDA_ERROR_NOT_READY", 600, "hipErrorNotReady", 600),
    PEER_ENABLED("CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", 704, "hipErrorPeerAccessAlreadyEnabled", 704),

    MULTIPROCESSORS("CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT", 16, "hipDeviceAttributeMultiprocessorCount", 63),
    WARP_SIZE("CU_DEVICE_ATTRIBUTE_WARP_SIZE", 10, "hipDeviceAttributeWarpSize", 87),
    MAJOR("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR", 75, "hipDeviceAttributeComputeCapabilityMajor", 23),
    MINOR("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR", 76, "hipDeviceAttributeComputeCapabilityMinor", 61),
    PEER_ATOMICS("CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED", 3, "hipDevP2PAttrNativeAtomicSupported", 2),
    POINTER_DEVICE("CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL", 9, "HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL", 9),
    POINTER_SYNC("CU_POINTER_ATTRIBUTE_SYNC_MEMOPS", 6, "HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS", 6),
    DYNAMIC_SHARED_BYTES("CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES", 8, "8", 8),
    LOCAL_BYTES("CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES", 3, "3", 3),
    STACK_LIMIT("CU_LIMIT_STACK_SIZE", 0, "0", 0),
    DMA_BUF_HANDLE("CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD", 1, "1", 1),

    /** Coarse-grained memory would show a running kernel neither a peer's stores nor a NIC's. */
    FINE_GRAINED("0", 0, "hipDeviceMallocFinegrained", 1),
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
