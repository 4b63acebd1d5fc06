package dev.gda.job.launch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Settings;
import dev.gda.api.os.Networks;
import dev.gda.link.Addresses;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Only works addresses out; nothing is looked up or contacted. */
class RendezvousAddressesTest {
    @ParameterizedTest
    @CsvSource({
        "node1,     192.0.2.2,    192.0.2.2:9, 192.0.2.2",
        "node1,     127.0.1.1,    127.0.1.1:9, all",
        "service,   198.51.100.7, service:9,   all",
        "not-yet,   ,             not-yet:9,   all",
        "localhost, 127.0.0.1,    127.0.0.1:9, 127.0.0.1",
        "127.0.0.5, 127.0.0.5,    127.0.0.5:9, 127.0.0.5"
    })
    void aJobAcrossHostsNeverListensOnLoopbackAloneByAccident(String name, String found, String reach, String listen) {
        RendezvousAddresses place = RendezvousAddresses.named(
                InetSocketAddress.createUnresolved(name, 9),
                found == null ? null : InetAddress.ofLiteral(found),
                List.of(InetAddress.ofLiteral("192.0.2.1"), InetAddress.ofLiteral("192.0.2.2")),
                null);
        InetAddress listening = place.listenAt().getAddress();
        assertThat(Addresses.format(place.reachAt())).isEqualTo(reach);
        assertThat(listening.isAnyLocalAddress() ? "all" : listening.getHostAddress())
                .isEqualTo(listen);
    }

    @Test
    void bindTakesAnInterfaceOrAnAddress() {
        assertThat(Networks.bound(bind("lo")).getHostAddress()).isEqualTo("127.0.0.1");
        assertThat(Addresses.format(
                        RendezvousAddresses.anyPort(bind("127.0.0.7")).reachAt()))
                .isEqualTo("127.0.0.7:0");
        assertThatThrownBy(() -> Networks.bound(bind("0.0.0.0"))).hasMessageContaining("Set GDA_BIND");
    }

    private static Settings bind(String text) {
        return Settings.builder().set("bind", text).build();
    }
}
