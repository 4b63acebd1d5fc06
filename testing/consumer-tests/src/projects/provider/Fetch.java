import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import java.net.InetSocketAddress;

/** A server and its client, on whichever provider the settings name. */
void main() {
    try (Node server = Node.open("a secret of this test");
            Node client = Node.open("a secret of this test")) {
        LocalBuffer served = server.allocate(1 << 20, Access.ALL);
        served.segment().set(JAVA_LONG, 500_000, 42);
        InetSocketAddress address = server.listen(Node.address("127.0.0.1:0"), peer -> peer.send(peer.describe(served)));

        Connection connection = client.connect(address).join();
        RemoteBuffer remote = connection.importBuffer(connection.receive().join());
        LocalBuffer copy = client.allocate(remote.size(), Access.NONE);
        connection.get(copy, 0, remote, 0, remote.size()).join();
        IO.println(connection.provider() + " fetched " + copy.segment().get(JAVA_LONG, 500_000));
    }
}
