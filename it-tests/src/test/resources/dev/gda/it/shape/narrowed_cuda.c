/* Lies in front of a real CUDA driver, so that one card plays a PCIe card at ADDRESS, or a GPU in a device cgroup. */
#include <string.h>

#ifdef ADDRESS
int cuDeviceGetPCIBusId(char *id, int room, int device) { return strncpy(id, ADDRESS, room), 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, const char **handle) { return *handle = ADDRESS, 0; }
int nvmlDeviceGetP2PStatus(void *from, void *to, int index, int *status) { return *status = index == 3 ? 5 : 0, 0; }
#else
int cuIpcOpenMemHandle_v2(void) { return 101; }
int cuMemImportFromShareableHandle(void) { return 101; }
#endif
