package dev.gda.rdmacore;

import static java.lang.invoke.MethodHandles.lookup;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.ProviderUnavailableException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RdmaPortsTest extends WithFakeVerbs {
    private List<String> best(String... settings) {
        try (RdmaPorts ports = new RdmaPorts(lookup(), settings(settings))) {
            return ports.best();
        }
    }

    private static void assertUnavailable(ThrowingCallable call, String... words) {
        assertThatThrownBy(call)
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll(words);
    }

    @Test
    void aMissingLibraryIsNamedWithTheLoadersReasonAndThePackage() {
        assertUnavailable(
                () -> best("rdma.library", "/nonexistent/libibverbs.so.1"),
                "Cannot load /nonexistent/libibverbs.so.1",
                "No such file",
                "libibverbs1",
                "GDA_RDMA_LIBRARY");
    }

    @Test
    void anotherLibraryIsRefused() {
        assertUnavailable(() -> best("rdma.library", "libm.so.6"), "libm.so.6 has no function ibv_get_device_list");
    }

    @Test
    void noDeviceAndNoKernelSupportAreToldApart() {
        fake.set("devices", 0);
        assertUnavailable(this::best, "no RDMA device: libibverbs lists none", "/dev/infiniband", "ucx");
        fake.failAfter(0, 38);
        assertUnavailable(this::best, "the kernel has no RDMA support");
    }

    @Test
    void aDeviceThatCannotBeOpenedPointsAtPermissions() {
        fake.failAfter(1, 13);
        assertUnavailable(this::best, "Cannot open fake_0", "errno 13", "/dev/infiniband/uverbs");
    }

    @Test
    void everyPortThatIsNotActiveGivesItsReasonAndCure() {
        fake.set("devices", 2).setPort(0, 1, "port_state", DOWN);
        fake.setPort(1, 1, "link_layer", INFINIBAND).setPort(1, 1, "port_state", 2);
        assertUnavailable(
                this::best,
                "port 1 of fake_0 is down (state 1",
                "cable",
                "port 1 of fake_1 is up but not configured",
                "subnet manager");
    }

    @Test
    void aPortWithoutAnAddressOrOnIwarpIsDeclined() {
        fake.setGid(0, 0, 2, 0, 0);
        assertUnavailable(this::best, "GID table of port 1 of fake_0 is empty", "IP address");
        fake.set("transport", 1);
        assertUnavailable(this::best, "fake_0 is an iWARP device");
    }

    @Test
    void portsComeInNumericalOrderWithoutThoseThatAreDown() {
        fake.set("devices", 11).setPort(1, 1, "port_state", DOWN);
        assertThat(best()).hasSize(10).startsWith("fake_0", "fake_2").endsWith("fake_9", "fake_10");
    }

    @Test
    void slowPortsAndAnotherKindOfLinkAreUsedOnlyByName() {
        fake.set("devices", 4).setPort(1, 1, "speed", 64).setPort(2, 1, "speed", 128);
        assertThat(best()).containsExactly("fake_2", "fake_1");
        fake.setPort(3, 1, "speed", 128).setPort(3, 1, "link_layer", INFINIBAND);
        assertThat(best()).containsExactly("fake_3");
        try (RdmaContext slow = RdmaPorts.open(lookup(), "fake_0", settings())) {
            assertThat(slow.name()).isEqualTo("fake_0");
        }
    }

    @Test
    void eightNicsOfOneMakeBeatAFasterFrontEndOfAnother() {
        fake.set("devices", 9).setDevice(0, "unit_vendor", 0x14e4).setPort(0, 1, "speed", 64);
        assertThat(best()).hasSize(8).doesNotContain("fake_0");
    }

    @Test
    void aPortThatIsDownKeepsItsPlaceInTheNetwork() {
        fake.set("devices", 3).setPort(1, 1, "port_state", DOWN);
        List<NicPort> network = NicPort.widestNetwork(RdmaPorts.describe(lookup(), settings(), _ -> {}));
        assertThat(network).map(NicPort::name).containsExactly("fake_0", "fake_1", "fake_2");
        assertThat(network).map(NicPort::gigabits).containsExactly(100, 0, 100);
        assertThat(network.get(1).problem()).contains("port 1 of fake_1 is down", "cable");
    }

    @Test
    void aDeviceWithTwoPortsOpensItsActiveOneUnlessToldWhich() {
        fake.set("ports", 2);
        assertThat(best()).containsExactly("fake_0:1", "fake_0:2");
        fake.setPort(0, 1, "port_state", DOWN);
        try (RdmaContext context = RdmaPorts.open(lookup(), "fake_0", settings())) {
            assertThat(context.name()).isEqualTo("fake_0:2");
        }
        assertUnavailable(() -> RdmaPorts.open(lookup(), "fake_0:1", settings()), "port 1 of fake_0 is down");
    }

    @Test
    void wrongNamesAndSettingsListWhatIsValid() {
        assertUnavailable(
                () -> RdmaPorts.open(lookup(), "mlx5_0", settings()), "'mlx5_0', only [fake_0]", "GDA_DEVICES");
        assertUnavailable(() -> RdmaPorts.open(lookup(), "fake_0:x", settings()), "no port 'x', only 1 to 1");
        assertUnavailable(() -> best("rdma.gid.index", "3"), "index 3", "192.0.2.1 (ROCE_V2, index 0)");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> best("rdma.service.level", "16"))
                .withMessageContaining("from 0 to 15");
    }

    @Test
    void aFamilyKeepsOnlyItsOwnDevices() {
        fake.set("devices", 3);
        try (RdmaPorts ports = new RdmaPorts(lookup(), settings())) {
            assertUnavailable(() -> ports.keep("ionic", device -> false), "fake_1", "ionic");
            ports.keep("odd", device -> RdmaPorts.nameOf(device).endsWith("1"));
            assertThat(ports.best()).containsExactly("fake_1");
        }
    }

    @Test
    void thePciAddressIsTheNearestFunctionAboveTheDevice(@TempDir Path sys) throws IOException {
        Path function = Files.createDirectories(sys.resolve("pci0000:3a/0000:3a:00.0/0000:3b:00.1/mlx5_core.sf.2"));
        Files.createSymbolicLink(Files.createDirectory(sys.resolve("fake_0")).resolve("device"), function);
        fake.set("devices", 2).setSysfs(sys);
        try (RdmaContext nic = RdmaPorts.open(lookup(), "fake_0", settings());
                RdmaContext software = RdmaPorts.open(lookup(), "fake_1", settings())) {
            assertThat(nic.nic().pciAddress()).isEqualTo("0000:3b:00.1");
            assertThat(software.nic().pciAddress()).isNull();
        }
    }
}
