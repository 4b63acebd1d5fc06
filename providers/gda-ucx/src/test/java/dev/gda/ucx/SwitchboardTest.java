package dev.gda.ucx;

import dev.gda.api.QueuePairOptions;
import dev.gda.testing.Eventually;
import dev.gda.testing.Ucx;
import org.junit.jupiter.api.Test;

class SwitchboardTest {
    private static final int STEPS_TO_CONNECT = 6;

    /** UCX 1.13 aborts the process if it cannot deliver its answer to a handshake. */
    @Test
    void aCallerThatVanishesAtAnyStepOfConnectingHarmsNobody() throws InterruptedException {
        Ucx.require();
        Switchboard callee = open();
        try {
            for (int steps = 0; steps < STEPS_TO_CONNECT; steps++) {
                Switchboard caller = open();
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
            Switchboard caller = open();
            Channel called = call(caller, callee);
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

    /** Posts an empty put, and returns the callee's channel. */
    private static Channel call(Switchboard caller, Switchboard callee) {
        Channel calling = new Channel(new Regions(), QueuePairOptions.DEFAULT);
        Channel called = new Channel(new Regions(), QueuePairOptions.DEFAULT);
        caller.add(calling);
        callee.add(called);
        calling.requester.write(0, Packet.PUT, 0, 0, 0, 0, 0, 0);
        calling.requester.ring(1);
        caller.connect(calling, callee.identity(), callee.worker().address(), called.token, "the callee");
        caller.flush();
        return called;
    }

    private static Switchboard open() {
        return new Switchboard(Library.load(Library.SONAME), "lo", "tcp");
    }

    private static void close(Switchboard board) {
        board.hangUp();
        Eventually.await("the links to go", () -> !board.progress() && !board.hasLinks());
        board.close();
    }
}
