package dev.gda.cli.perf.work;

import dev.gda.job.Job;
import dev.gda.server.Connection;
import dev.gda.server.Node;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;

/** A server on rank 1 and its clients on rank 0, on one host. The job only introduces them. */
public final class NodeRanks {
    /** How a client reaches the server. */
    public record Contact(String secret, InetSocketAddress address) {}

    private NodeRanks() {}

    /** {@code server} sets its node up, and returns the handler of its connections. */
    public static void run(Function<Node, Consumer<Connection>> server, Consumer<Contact> client) {
        try (Job job = Job.join()) {
            if (job.size() != 2 || !job.host(0).equals(job.host(1))) {
                throw new IllegalArgumentException("The server tests need two ranks on one host");
            }
            if (job.rank() == 0) {
                String[] contact =
                        new String(job.world().allGather(new byte[0]).get(1), StandardCharsets.UTF_8).split(" ", -1);
                client.accept(new Contact(contact[0], Node.address("127.0.0.1:" + contact[1])));
                job.world().barrier();
                return;
            }
            String secret = UUID.randomUUID().toString();
            try (Node node = Node.open(secret)) {
                int port = node.listen(Node.address("127.0.0.1:0"), server.apply(node))
                        .getPort();
                job.world().allGather((secret + " " + port).getBytes(StandardCharsets.UTF_8));
                job.world().barrier();
            }
        }
    }
}
