package dev.gda.gpu.driver;

/** The driver's functions that are used. Each takes the same arguments in CUDA and HIP; "" is one that it lacks. */
public enum DriverCall {
    INIT("cuInit", "hipInit"),
    VERSION("cuDriverGetVersion", "hipRuntimeGetVersion"),
    DEVICE_COUNT("cuDeviceGetCount", "hipGetDeviceCount"),
    DEVICE_NAME("cuDeviceGetName", "hipDeviceGetName"),
    DEVICE_ATTRIBUTE("cuDeviceGetAttribute", "hipDeviceGetAttribute"),
    DEVICE_PCI("cuDeviceGetPCIBusId", "hipDeviceGetPCIBusId"),
    PEER_ATTRIBUTE("cuDeviceGetP2PAttribute", "hipDeviceGetP2PAttribute"),
    ENABLE_PEER("cuCtxEnablePeerAccess", "hipDeviceEnablePeerAccess"),
    RETAIN_PRIMARY("cuDevicePrimaryCtxRetain", ""),
    RELEASE_PRIMARY("cuDevicePrimaryCtxRelease_v2", ""),
    ENTER("cuCtxPushCurrent_v2", "hipSetDevice"),
    LEAVE("cuCtxPopCurrent_v2", ""),
    CURRENT_DEVICE("cuCtxGetDevice", "hipGetDevice"),
    ERROR_TEXT("cuGetErrorString", "hipGetErrorString"),

    ALLOCATE("cuMemAlloc_v2", "hipExtMallocWithFlags"),
    FREE("cuMemFree_v2", "hipFree"),
    ALLOCATE_PINNED("cuMemHostAlloc", "hipHostMalloc"),
    FREE_PINNED("cuMemFreeHost", "hipHostFree"),
    PIN("cuMemHostRegister_v2", "hipHostRegister"),
    UNPIN("cuMemHostUnregister", "hipHostUnregister"),
    PINNED_ADDRESS("cuMemHostGetDevicePointer_v2", "hipHostGetDevicePointer"),
    POINTER_ATTRIBUTE("cuPointerGetAttribute", "hipPointerGetAttribute"),
    SET_POINTER_ATTRIBUTE("cuPointerSetAttribute", "hipPointerSetAttribute"),
    ADDRESS_RANGE("cuMemGetAddressRange_v2", "hipMemGetAddressRange"),
    DMA_BUF("cuMemGetHandleForAddressRange", ""),
    // ROCr's, which HIP's library brings along. HIP's own export drops the offset into the backing block.
    DMA_BUF_AND_OFFSET("", "hsa_amd_portable_export_dmabuf"),
    POINTER_INFO("", "hsa_amd_pointer_info"),
    IPC_EXPORT("cuIpcGetMemHandle", "hipIpcGetMemHandle"),
    IPC_OPEN("cuIpcOpenMemHandle_v2", "hipIpcOpenMemHandle"),
    IPC_CLOSE("cuIpcCloseMemHandle", "hipIpcCloseMemHandle"),
    COPY_IN("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"),
    COPY_OUT("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"),
    COPY_WITHIN("cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"),
    FILL("cuMemsetD8Async", "hipMemsetD8Async"),

    // The first three are ROCr's. HIP's own crashes on other memory, and takes no reference.
    VIRTUAL_RETAIN("cuMemRetainAllocationHandle", "hsa_amd_vmem_retain_alloc_handle"),
    VIRTUAL_UNRETAIN("cuMemRelease", "hsa_amd_vmem_handle_release"),
    VIRTUAL_EXPORT("cuMemExportToShareableHandle", "hsa_amd_vmem_export_shareable_handle"),
    VIRTUAL_IMPORT("cuMemImportFromShareableHandle", "hipMemImportFromShareableHandle"),
    VIRTUAL_RELEASE("cuMemRelease", "hipMemRelease"),
    VIRTUAL_RESERVE("cuMemAddressReserve", "hipMemAddressReserve"),
    VIRTUAL_FREE("cuMemAddressFree", "hipMemAddressFree"),
    VIRTUAL_MAP("cuMemMap", "hipMemMap"),
    VIRTUAL_UNMAP("cuMemUnmap", "hipMemUnmap"),
    VIRTUAL_ALLOW("cuMemSetAccess", "hipMemSetAccess"),

    STREAM_CREATE("cuStreamCreateWithPriority", "hipStreamCreateWithPriority"),
    STREAM_DESTROY("cuStreamDestroy_v2", "hipStreamDestroy"),
    STREAM_QUERY("cuStreamQuery", "hipStreamQuery"),
    STREAM_SYNCHRONIZE("cuStreamSynchronize", "hipStreamSynchronize"),
    STREAM_IS_CAPTURING("cuStreamIsCapturing", "hipStreamIsCapturing"),
    EVENT_CREATE("cuEventCreate", "hipEventCreateWithFlags"),
    EVENT_RECORD("cuEventRecord", "hipEventRecord"),
    EVENT_QUERY("cuEventQuery", "hipEventQuery"),
    EVENT_DESTROY("cuEventDestroy_v2", "hipEventDestroy"),
    BEGIN_CAPTURE("cuStreamBeginCapture_v2", "hipStreamBeginCapture"),
    END_CAPTURE("cuStreamEndCapture", "hipStreamEndCapture"),
    GRAPH_INSTANTIATE("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"),
    GRAPH_LAUNCH("cuGraphLaunch", "hipGraphLaunch"),
    GRAPH_DESTROY("cuGraphDestroy", "hipGraphDestroy"),
    GRAPH_EXEC_DESTROY("cuGraphExecDestroy", "hipGraphExecDestroy"),

    MODULE_LOAD("cuModuleLoadData", "hipModuleLoadData"),
    MODULE_UNLOAD("cuModuleUnload", "hipModuleUnload"),
    FUNCTION("cuModuleGetFunction", "hipModuleGetFunction"),
    FUNCTION_COUNT("cuModuleGetFunctionCount", ""),
    FUNCTIONS("cuModuleEnumerateFunctions", ""),
    FUNCTION_LOAD("cuFuncLoad", ""),
    FUNCTION_ATTRIBUTE("cuFuncGetAttribute", ""),
    LIMIT("cuCtxGetLimit", ""),
    SET_LIMIT("cuCtxSetLimit", ""),
    PARAMETER("cuFuncGetParamInfo", ""),
    SET_FUNCTION_ATTRIBUTE("cuFuncSetAttribute", ""),
    OCCUPANCY("cuOccupancyMaxActiveBlocksPerMultiprocessor", "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor"),
    LAUNCH("cuLaunchKernel", "hipModuleLaunchKernel");

    final String cuda;
    final String hip;

    DriverCall(String cuda, String hip) {
        this.cuda = cuda;
        this.hip = hip;
    }
}
