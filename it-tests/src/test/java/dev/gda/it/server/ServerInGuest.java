package dev.gda.it.server;

import dev.gda.api.Settings;
import dev.gda.it.rdma.Guest;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

/** A sample of the nodes' tests on Soft-RoCE. With {@code -Dgda.test.providers=verbs} the guest runs them all. */
class ServerInGuest {
    private final ConnectionTest cases = new ConnectionTest("verbs");

    @BeforeEach
    void connect() {
        cases.connect();
    }

    @AfterEach
    void close() {
        cases.close();
    }

    @Test
    void aFileIsServed(@TempDir Path folder) throws IOException {
        cases.aFileIsServedAndOneThatShrinksCostsOnlyItsReads(folder);
    }

    @Test
    void aGetOfAClosedBufferFailsAlone() {
        cases.aGetOfAClosedBufferFailsAlone();
    }

    @Test
    void everyFutureCompletesWhenTheServerGoes() {
        cases.everyFutureCompletesWhateverCloses("server");
    }

    @Test
    void evictionFailsOnlyTheReadsOfThatBuffer() {
        TransferTest transfers = new TransferTest("verbs");
        transfers.connect();
        try {
            transfers.evictionUnderTrafficFailsOnlyTheReadsOfThatBuffer();
        } finally {
            transfers.close();
        }
    }

    @Test
    void aConnectionOutlivesTheLossOfARail() throws Exception {
        NodeRailsTest rails = new NodeRailsTest() {
            @Override
            Settings.Builder settings(boolean ofServer) {
                return Guest.settings()
                        .set("rdma.ack.timeout", "16")
                        .set("devices", ofServer ? "rxe2,rxe3" : "rxe0,rxe1");
            }

            @Override
            AutoCloseable cut(int rail) {
                return Guest.cutLink(2 + rail);
            }
        };
        try {
            rails.aConnectionOutlivesTheLossOfARailAndTakesItBack();
        } finally {
            rails.close();
        }
    }

    @EnabledIfSystemProperty(named = "gda.test.providers", matches = "verbs")
    static class AllTransfersInGuest extends TransferTest {
        AllTransfersInGuest(String provider) {
            super(provider);
        }
    }

    @EnabledIfSystemProperty(named = "gda.test.providers", matches = "verbs")
    static class AllConnectionsInGuest extends ConnectionTest {
        AllConnectionsInGuest(String provider) {
            super(provider);
        }
    }

    @EnabledIfSystemProperty(named = "gda.test.providers", matches = "verbs")
    static class AllRestartsInGuest extends RestartTest {}
}
