package dev.gda.gpu.driver;

import dev.gda.api.os.NativeLibrary;
import java.lang.foreign.Arena;
import java.util.List;

/** NVIDIA's management library, which knows the GPUs that {@code CUDA_VISIBLE_DEVICES} hides from the driver. */
final class Nvml {
    private static final int P2P_CAPS_INDEX_ATOMICS = 3;
    private static final int P2P_STATUS_OK = 0;

    private Nvml() {}

    /** Returns false where that cannot be found out. */
    static boolean hasAtomics(Driver driver, String from, String to) {
        NativeLibrary nvml = driver.library.find("nvmlInit_v2") != null
                ? driver.library
                : driver.isHip() ? null : Driver.firstOf(List.of("libnvidia-ml.so.1"));
        if (nvml == null || (int) nvml.call("nvmlInit_v2") != 0) {
            return false;
        }
        long first = handleOf(nvml, from);
        long second = handleOf(nvml, to);
        return first != 0
                && second != 0
                && Driver.resultOr(-1, out ->
                                (int) nvml.call("nvmlDeviceGetP2PStatus", first, second, P2P_CAPS_INDEX_ATOMICS, out))
                        == P2P_STATUS_OK;
    }

    private static long handleOf(NativeLibrary nvml, String pciAddress) {
        try (Arena arena = Arena.ofConfined()) {
            long text = arena.allocateFrom(pciAddress).address();
            return Driver.resultOr(0, out -> (int) nvml.call("nvmlDeviceGetHandleByPciBusId_v2", text, out));
        }
    }
}
