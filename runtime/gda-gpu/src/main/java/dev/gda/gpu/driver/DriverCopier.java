package dev.gda.gpu.driver;

import dev.gda.api.GpuMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.spi.ProviderUnavailableException;

/** Lets the shared-memory provider and the software NICs reach GPU memory. */
public final class DriverCopier implements GpuSharing {
    /** For the service loader. It loads no library. */
    public DriverCopier() {}

    @Override
    public boolean serves(GpuMemory.Kind kind) {
        try {
            return Driver.get().kind() == kind;
        } catch (ProviderUnavailableException noGpu) {
            return false;
        }
    }

    @Override
    public Shared open(GpuMemory memory) {
        SharedContext context = memory.size() == 0 ? SharedContext.nearest("") : SharedContext.owning(memory.address());
        return attachIn(context, context.export(memory.address(), memory.size()));
    }

    @Override
    public Shared attach(byte[] description) {
        GpuExport memory = new GpuExport(description);
        return attachIn(SharedContext.nearest(memory.pciAddress), memory);
    }

    private static Shared attachIn(SharedContext context, GpuExport memory) {
        try {
            return new AttachedMemory(context, memory);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, context::release);
        }
    }
}
