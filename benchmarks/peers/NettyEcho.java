import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.codec.FixedLengthFrameDecoder;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;

/**
 * The request rows of {@code gda perf cache} on Netty, between two processes on loopback: {@code NettyEcho epoll|nio}. It is
 * a bare echo, with no numbers, limits or copies, so a real protocol on Netty is no faster.
 */
public class NettyEcho {
    static final int BYTES = 64;

    public static void main(String[] arguments) throws Exception {
        boolean epoll = arguments[0].equals("epoll");
        EventLoopGroup loop =
                new MultiThreadIoEventLoopGroup(1, epoll ? EpollIoHandler.newFactory() : NioIoHandler.newFactory());
        if (arguments.length > 1) {
            Channel listener = new ServerBootstrap()
                    .group(loop)
                    .channel(epoll ? EpollServerSocketChannel.class : NioServerSocketChannel.class)
                    .childOption(ChannelOption.TCP_NODELAY, true)
                    .childHandler(new Echo())
                    .bind(InetAddress.getLoopbackAddress(), 0)
                    .sync()
                    .channel();
            System.out.println(((InetSocketAddress) listener.localAddress()).getPort());
            System.in.read(); // until the client ends
            System.exit(0);
        }
        Process server = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "-Dio.netty.leakDetection.level=disabled",
                        "-cp",
                        System.getProperty("java.class.path"),
                        "NettyEcho",
                        arguments[0],
                        "serve")
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        Client client = new Client();
        client.channel = new Bootstrap()
                .group(loop)
                .channel(epoll ? EpollSocketChannel.class : NioSocketChannel.class)
                .option(ChannelOption.TCP_NODELAY, true)
                .handler(client)
                .connect(
                        InetAddress.getLoopbackAddress(),
                        Integer.parseInt(server.inputReader().readLine()))
                .sync()
                .channel();
        client.channel.pipeline().addFirst(new FixedLengthFrameDecoder(BYTES));
        measure("request_lat", arguments[0], client::exchange);
        measure("request_join_lat", arguments[0], count -> {
            for (long i = 0; i < count; i++) {
                client.exchange(1);
            }
        });
        System.exit(0);
    }

    static void measure(String name, String transport, LongConsumer run) {
        int count = 500;
        for (long start = System.nanoTime(); System.nanoTime() - start < 2_000_000_000; ) {
            run.accept(count);
        }
        long[] times = new long[7];
        for (int i = 0; i < times.length; i++) {
            long start = System.nanoTime();
            run.accept(count);
            times[i] = System.nanoTime() - start;
        }
        Arrays.sort(times);
        System.out.printf(Locale.ROOT, "%s\t%d\t%.3f\tns\tNetty-%s%n", name, BYTES, (double) times[3] / count, transport);
    }

    @ChannelHandler.Sharable
    static class Echo extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext context, Object request) {
            context.writeAndFlush(request, context.voidPromise());
        }
    }

    static class Client extends ChannelInboundHandlerAdapter {
        Channel channel;
        volatile long left;
        volatile CompletableFuture<Void> done;

        /** Each reply but the last sends the next request, from the event loop. */
        void exchange(long count) {
            done = new CompletableFuture<>();
            left = count;
            ask();
            done.join();
        }

        void ask() {
            ByteBuf request = channel.alloc().directBuffer(BYTES);
            channel.writeAndFlush(request.writeZero(BYTES - Long.BYTES).writeLong(left), channel.voidPromise());
        }

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            ByteBuf reply = (ByteBuf) message;
            long number = reply.getLong(reply.readerIndex() + BYTES - Long.BYTES);
            reply.release();
            if (number != left) {
                done.completeExceptionally(new IllegalStateException("Wrong data"));
            } else if (--left == 0) {
                done.complete(null);
            } else {
                ask();
            }
        }
    }
}
