package dev.gda.job.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.gda.api.Settings;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.launch.Launch;
import dev.gda.link.EventLoop;
import dev.gda.link.Link;
import dev.gda.link.Secret;
import dev.gda.testing.Damage;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

/** Damaged control messages are refused, or decode to something that is within bounds. */
class DecoderPropertiesTest {
    private static final InetSocketAddress LOOPBACK = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    private static final Roster.Contact CONTACT = new Roster.Contact("host", LOOPBACK);

    @Property(seed = "1")
    void roster(@ForAll long seed) {
        Roster roster = new Roster(seed, List.of(CONTACT, CONTACT, CONTACT));
        WireWriter out = new WireWriter();
        roster.write(out);
        assertThat(Roster.read(reader(out.toBytes()), 3)).isEqualTo(roster);
        try {
            Roster read = Roster.read(reader(Damage.to(out.toBytes(), seed)), 3);
            assertThat(read).isNotEqualTo(roster);
            assertThat(read.contacts())
                    .hasSize(3)
                    .noneMatch(one -> one.address().isUnresolved());
        } catch (IllegalArgumentException refused) {
            assertThat(refused).hasMessageStartingWith("Not a valid test message");
        }
    }

    @Property(seed = "2")
    void membership(@ForAll long seed) {
        Membership sender = new Membership(5);
        sender.markClosing(1);
        sender.fail(4, "it ended");
        byte[] state = sender.write(new WireWriter()).toBytes();
        Membership receiver = new Membership(5);

        Throwable refused = catchThrowable(() -> receiver.merge(reader(Damage.to(state, seed))));
        if (refused != null) {
            assertThat(refused).isInstanceOf(IllegalArgumentException.class);
        }
        receiver.merge(reader(state));
        assertThat(IntStream.range(0, 4096).filter(receiver::isClosing))
                .contains(1)
                .allMatch(rank -> rank < 5);
        assertThat(receiver.failures()).isNotEmpty().allMatch(failure -> failure.rank() >= 0 && failure.rank() < 5);
    }

    @Property(seed = "3", tries = 40)
    void theRendezvousServesAJobAfterADamagedRequest(@ForAll long seed) throws InterruptedException {
        Secret secret = Secret.random();
        WireWriter join =
                RendezvousServer.message(RendezvousServer.Kind.JOIN).putInt(1).putInt(2);
        CONTACT.write(join);
        BlockingQueue<String> ended = new LinkedBlockingQueue<>();
        Link.Listener listener = new Link.Listener() {
            @Override
            public void received(Link link, byte[] message) {}

            @Override
            public void closed(Link link, String reason) {
                ended.add(reason);
            }
        };
        try (RendezvousServer server = new RendezvousServer(2, secret, LOOPBACK, Duration.ZERO);
                EventLoop loop = new EventLoop("test", secret, Duration.ZERO, listener)) {
            byte[] damaged = Damage.to(join.toBytes(), seed);
            Link link = loop.connect(server.address());
            link.send(damaged.length == 0 ? new byte[1] : damaged);
            link.close();
            ended.take();

            CompletableFuture<Integer> other = CompletableFuture.supplyAsync(
                    () -> size(new Launch(1, 2, secret, server.address(), null)), task -> new Thread(task).start());
            assertThat(size(new Launch(0, 2, secret, server.address(), null))).isEqualTo(2);
            assertThat(other.join()).isEqualTo(2);
        }
    }

    private static int size(Launch launch) {
        MeshGroup world = Bootstrap.join(launch, Settings.defaults(), null);
        try (Member _ = world.member()) {
            return world.agree("counting", WireWriter::new).size();
        }
    }

    private static WireReader reader(byte[] bytes) {
        return new WireReader(bytes, "test message");
    }
}
