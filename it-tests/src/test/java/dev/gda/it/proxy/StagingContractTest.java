package dev.gda.it.proxy;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import dev.gda.proxy.StagingDevice;
import dev.gda.sim.Simulation;
import dev.gda.testing.FullMatrixOnly;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;

/** Whatever a staging queue pair does with host memory is as the contract says. */
@FullMatrixOnly
class StagingContractTest extends ProxiedContract {
    StagingContractTest() {
        super(Simulation.of(Simulation.Family.MLX5).settings(), false);
    }

    @Override
    protected Device open(Settings settings) {
        Device plain = Providers.load().open(settings);
        Device staging = StagingDevice.beside(plain, settings);
        return (Device) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {Device.class}, (_, method, arguments) -> {
                    try {
                        Object result = method.invoke(staging, arguments);
                        if (method.getName().equals("close")) {
                            plain.close();
                        }
                        return result;
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                });
    }
}
