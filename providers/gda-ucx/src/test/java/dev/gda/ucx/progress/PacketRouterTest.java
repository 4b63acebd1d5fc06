package dev.gda.ucx.progress;

import dev.gda.api.QueuePairOptions;
import dev.gda.testing.Eventually;
import dev.gda.testing.Ucx;
import dev.gda.ucx.progress.UcpEndpoint.Session;
import dev.gda.ucx.protocol.AccessControl;
import dev.gda.ucx.protocol.AmPacket;
import dev.gda.ucx.ucp.Ucp;
import org.junit.jupiter.api.Test;

class PacketRouterTest {
    private static final int STEPS_TO_CONNECT = 6;

    /** UCX 1.13 aborts the process if it cannot deliver its answer to a handshake. */
    @Test
    void aCallerThatVanishesAtAnyStepOfConnectingHarmsNobody() throws InterruptedException {
        Ucx.require();
        PacketRouter callee = open();
        try {
            for (int steps = 0; steps < STEPS_TO_CONNECT; steps++) {
                PacketRouter caller = open();
                call(caller, callee);
                for (int step = 0; step < steps; step++) {
                    callee.progress();
                    Thread.sleep(2);
                    caller.progress();
                }
                close(caller);
                for (int step = 0; step < STEPS_TO_CONNECT; step++) {
                    callee.progress();
                    Thread.sleep(1);
                }
            }
            PacketRouter caller = open();
            Session called = call(caller, callee);
            Eventually.await("the last caller's request", () -> {
                caller.progress();
                callee.progress();
                return called.responder.done() == 1;
            });
            close(caller);
        } finally {
            close(callee);
        }
    }

    /** Posts an empty put, and returns the callee's session. */
    private static Session call(PacketRouter caller, PacketRouter callee) {
        Session calling = new Session(new AccessControl(), QueuePairOptions.DEFAULT);
        Session called = new Session(new AccessControl(), QueuePairOptions.DEFAULT);
        caller.add(calling);
        callee.add(called);
        calling.requester.write(0, AmPacket.PUT, 0, 0, 0, 0, 0, 0);
        calling.requester.ring(1);
        caller.connect(
                calling, callee.identity(), callee.worker().address(), called.token, "the callee", callee.address());
        caller.flush();
        return called;
    }

    private static PacketRouter open() {
        return new PacketRouter(Ucp.load(Ucp.SONAME), "lo", "tcp");
    }

    private static void close(PacketRouter router) {
        router.disconnectAll();
        Eventually.await("the links to go", () -> !router.progress() && !router.hasLinks());
        router.close();
    }
}
