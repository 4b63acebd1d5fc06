package dev.gda.rdmacore;

import static dev.gda.rdmacore.Gid.Type.INFINIBAND;
import static dev.gda.rdmacore.Gid.Type.ROCE_V1;
import static dev.gda.rdmacore.Gid.Type.ROCE_V2;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;

class GidChoiceTest {
    static Gid gid(int index, Gid.Type type, String address) {
        ByteBuffer bytes = ByteBuffer.wrap(InetAddress.ofLiteral(address).getAddress());
        return bytes.limit() == 4
                ? new Gid(index, type, 0, 0xffffL << 32 | Integer.toUnsignedLong(bytes.getInt()))
                : new Gid(index, type, bytes.getLong(), bytes.getLong());
    }

    private static Optional<GidChoice> choose(List<Gid> local, List<Gid> remote) {
        return GidChoice.between(GidChoice.offer(local), GidChoice.offer(remote));
    }

    private static List<Integer> indices(List<Gid> local, List<Gid> remote) {
        GidChoice choice = choose(local, remote).orElseThrow();
        return List.of(choice.local().index(), choice.remote().index());
    }

    private static final List<Gid> USUAL = List.of(
            gid(0, ROCE_V1, "fe80::1"),
            gid(1, ROCE_V2, "fe80::1"),
            gid(2, ROCE_V1, "192.0.2.1"),
            gid(3, ROCE_V2, "192.0.2.1"),
            gid(5, ROCE_V2, "2001:db8::1"));

    @Test
    void prefersIpv4OverRoceV2WhateverItsIndex() {
        List<Gid> holes = List.of(gid(0, ROCE_V2, "::"), gid(4, ROCE_V2, "fe80::2"), gid(9, ROCE_V2, "192.0.2.2"));
        assertThat(indices(USUAL, holes)).containsExactly(3, 9);
    }

    @Test
    void meetsAPeerThatHasOnlyIpv6() {
        assertThat(indices(USUAL, List.of(gid(0, ROCE_V2, "fe80::2"), gid(1, ROCE_V2, "2001:db8::2"))))
                .containsExactly(5, 1);
        assertThat(indices(USUAL, List.of(gid(7, ROCE_V2, "fe80::2")))).containsExactly(1, 7);
    }

    @Test
    void usesRoceV1OnlyAsALastResort() {
        assertThat(indices(USUAL, List.of(gid(0, ROCE_V1, "192.0.2.2"), gid(1, ROCE_V2, "fe80::2"))))
                .containsExactly(1, 1);
        assertThat(indices(USUAL, List.of(gid(0, ROCE_V1, "192.0.2.2")))).containsExactly(2, 0);
    }

    @Test
    void picksTheSubnetThatBothAreOn() {
        List<Gid> two = List.of(gid(1, ROCE_V2, "198.51.100.1"), gid(2, ROCE_V2, "203.0.113.1"));
        List<Gid> other = List.of(gid(1, ROCE_V2, "192.0.2.2"), gid(6, ROCE_V2, "203.0.113.2"));
        assertThat(indices(two, other)).containsExactly(2, 6);
    }

    @Test
    void putsASelfAssignedIpv4AddressAfterAGlobalIpv6One() {
        List<Gid> table = List.of(gid(1, ROCE_V2, "169.254.7.7"), gid(2, ROCE_V2, "2001:db8::1"));
        assertThat(indices(table, table)).containsExactly(2, 2);
    }

    @Test
    void offersOneInfiniBandAddressAndNeverPairsItWithRoce() {
        List<Gid> table = List.of(
                gid(0, INFINIBAND, "fe80::2:c903:1:1"), gid(1, INFINIBAND, "fe80::"), gid(2, INFINIBAND, "fe80::9"));
        assertThat(GidChoice.offer(table)).containsExactly(table.getFirst());
        assertThat(choose(table, USUAL)).isEmpty();
    }

    @Property(seed = "20260101", tries = 500)
    void bothEndsPickTheSamePair(@ForAll("tables") List<Gid> a, @ForAll("tables") List<Gid> b) {
        assertThat(choose(a, b).map(choice -> List.of(choice.local(), choice.remote())))
                .isEqualTo(choose(b, a).map(choice -> List.of(choice.remote(), choice.local())));
    }

    @Property(seed = "20260102", tries = 500)
    void findsAPairWheneverOneExists(@ForAll("tables") List<Gid> a, @ForAll("tables") List<Gid> b) {
        List<GidChoice> possible = new ArrayList<>();
        for (Gid mine : a) {
            for (Gid theirs : b) {
                if (mine.low() != 0
                        && theirs.low() != 0
                        && mine.type() == theirs.type()
                        && (mine.high() == 0) == (theirs.high() == 0)) {
                    possible.add(new GidChoice(mine, theirs));
                }
            }
        }
        Optional<GidChoice> choice = choose(a, b);
        assertThat(choice.isPresent()).isEqualTo(!possible.isEmpty());
        choice.ifPresent(chosen -> assertThat(possible).contains(chosen));
    }

    /** Few distinct addresses, so that ties and duplicates are common. */
    @Provide
    Arbitrary<List<Gid>> tables() {
        Arbitrary<String> addresses = Combinators.combine(
                        Arbitraries.of("192.0.2.", "203.0.113.", "169.254.0.", "2001:db8::", "fd00::", "fe80::"),
                        Arbitraries.integers().between(1, 7))
                .as((network, host) -> host == 7 ? "::" : network + host);
        return Combinators.combine(Arbitraries.integers().between(0, 255), Arbitraries.of(ROCE_V1, ROCE_V2), addresses)
                .as(GidChoiceTest::gid)
                .list()
                .uniqueElements(Gid::index)
                .ofMaxSize(GidChoice.MAX_OFFERED);
    }
}
