package dev.gda.link;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.testing.Damage;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class LinkPropertiesTest {
    private final Secret secret = Secret.random();
    private final Queue<byte[]> toCaller = new ArrayDeque<>();
    private final Queue<byte[]> toListener = new ArrayDeque<>();
    private final BlockingQueue<Object> events = new LinkedBlockingQueue<>();

    @Property(seed = "1", tries = 300)
    void aDamagedHandshakeNeverConvincesTheEndThatGotIt(@ForAll @IntRange(max = 2) int step, @ForAll long seed) {
        toCaller.clear();
        toListener.clear();
        Handshake listener = new Handshake(secret, true, toCaller::add);
        Handshake caller = new Handshake(secret, false, toListener::add);
        listener.start();
        assertThatThrownBy(() -> {
                    for (int at = 0; at < 3; at++) {
                        byte[] frame = (at == 1 ? toListener : toCaller).remove();
                        (at == 1 ? listener : caller).accept(at == step ? spoilt(frame, seed) : frame);
                    }
                })
                .isInstanceOf(IllegalArgumentException.class);
    }

    @Property(seed = "2", tries = 30)
    void messagesArriveWholeHoweverTheStreamIsCutAndABadLengthEndsTheLink(
            @ForAll @Size(max = 8) List<@Size(max = 300) byte[]> messages,
            @ForAll long seed,
            @ForAll @IntRange(min = Link.MAX_MESSAGE + 1) int tooLong)
            throws Exception {
        ByteBuffer stream = ByteBuffer.allocate(4096);
        messages.forEach(message -> stream.putInt(message.length).put(message));
        stream.putInt(seed % 2 == 0 ? tooLong : -tooLong);
        try (EventLoop loop = new EventLoop("test", secret, Duration.ZERO, recorder());
                Socket socket = new Socket()) {
            socket.connect(loop.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)));
            socket.setTcpNoDelay(true);
            shakeHands(socket);
            Random random = new Random(seed);
            for (int at = 0, count; at < stream.position(); at += count) {
                count = Math.min(1 + random.nextInt(9), stream.position() - at);
                socket.getOutputStream().write(stream.array(), at, count);
            }
            for (byte[] message : messages) {
                if (message.length > 0) {
                    assertThat(events.take()).isEqualTo(message);
                }
            }
            assertThat(events.take()).isEqualTo("it sent something that is not GDA's protocol");
        }
    }

    /** The first byte of the last frame is a boolean, which has many true values. */
    private static byte[] spoilt(byte[] frame, long seed) {
        byte[] spoilt = Damage.to(frame, seed);
        boolean sameMeaning = frame[0] == 1
                && spoilt.length == frame.length
                && spoilt[0] != 0
                && Arrays.equals(frame, 1, frame.length, spoilt, 1, spoilt.length);
        return sameMeaning ? spoilt(frame, seed + 1) : spoilt;
    }

    private void shakeHands(Socket socket) throws IOException {
        DataInputStream in = new DataInputStream(socket.getInputStream());
        DataOutputStream out = new DataOutputStream(socket.getOutputStream());
        Handshake caller = new Handshake(secret, false, toListener::add);
        while (!caller.accept(in.readNBytes(in.readInt()))) {
            byte[] frame = toListener.remove();
            out.writeInt(frame.length);
            out.write(frame);
        }
    }

    private Link.Listener recorder() {
        return new Link.Listener() {
            @Override
            public void received(Link link, byte[] message) {
                events.add(message);
            }

            @Override
            public void closed(Link link, String reason) {
                events.add(reason);
            }
        };
    }
}
