package dev.gda.ep;

import static dev.gda.ep.Step.ANNOUNCE;
import static dev.gda.ep.Step.AWAIT_ANNOUNCED;
import static dev.gda.ep.Step.AWAIT_FINISHED;
import static dev.gda.ep.Step.AWAIT_RELAYED;
import static dev.gda.ep.Step.BEGIN;
import static dev.gda.ep.Step.CHECK_ANNOUNCED;
import static dev.gda.ep.Step.COUNT;
import static dev.gda.ep.Step.DESCRIBE;
import static dev.gda.ep.Step.FETCH;
import static dev.gda.ep.Step.FINISH;
import static dev.gda.ep.Step.FLUSH;
import static dev.gda.ep.Step.FORWARD;
import static dev.gda.ep.Step.GIVE_BACK;
import static dev.gda.ep.Step.INDEX;
import static dev.gda.ep.Step.MARK;
import static dev.gda.ep.Step.PLACE;
import static dev.gda.ep.Step.PUT_ROWS;
import static dev.gda.ep.Step.RELAY;
import static dev.gda.ep.Step.SIGNAL_RELAYED;
import static dev.gda.ep.Step.STAGE;
import static dev.gda.ep.Step.STAGE_RESULTS;
import static dev.gda.ep.Step.STORE_ROWS;
import static dev.gda.ep.Step.SUM;

/** The kernel's steps for each half of each call: what {@link Dispatcher} and {@link Combiner} do on the CPU. */
final class Schedules {
    private final Launcher steps;
    private final Layout layout;
    private final Placement placement;

    Schedules(Launcher steps, Layout layout, Placement placement) {
        this.steps = steps;
        this.layout = layout;
        this.placement = placement;
    }

    void send(Call kind, GpuInput input) {
        steps.block(BEGIN);
        if (kind != Call.COMBINE && !layout.config.lowLatency() && !placement.allMapped) {
            // As in Dispatcher.send, but for dispatches too: a graph can give two in a row the same slot.
            steps.block(FLUSH);
        }
        if (kind == Call.DISPATCH) {
            long choices = (long) input.count * layout.config.topK();
            steps.sized(MARK, choices).block(COUNT).sized(INDEX, choices);
        }
        if (input.staged) {
            steps.grid(kind == Call.COMBINE ? STAGE_RESULTS : STAGE);
        }
        if (kind == Call.COMBINE && !placement.allMapped) {
            steps.block(GIVE_BACK);
        }
        if (kind != Call.COMBINE && layout.config.lowLatency() && placement.gateways.length > 0) {
            steps.sized(RELAY, (long) input.count * layout.ranks);
        }
        steps.block(ANNOUNCE);
    }

    void receive(Call kind, GpuInput input) {
        steps.block(AWAIT_ANNOUNCED).block(CHECK_ANNOUNCED);
        if (kind == Call.COMBINE) {
            steps.grid(SUM).block(FINISH).block(AWAIT_FINISHED);
            return;
        }
        if (kind == Call.DISPATCH) {
            steps.block(PLACE);
        }
        if (layout.config.lowLatency()) {
            fetch(kind);
        } else {
            deliver(kind, input);
        }
    }

    private void fetch(Call kind) {
        if (placement.gateways.length > 0) {
            steps.block(SIGNAL_RELAYED).block(AWAIT_RELAYED);
        }
        describe(kind);
        steps.grid(FETCH);
        if (!placement.allMapped) {
            steps.block(FLUSH);
        }
        steps.block(FINISH);
    }

    private void deliver(Call kind, GpuInput input) {
        if (placement.gateways.length > 0) {
            steps.sized(RELAY, (long) input.count * layout.ranks).block(SIGNAL_RELAYED);
        }
        if (placement.putTargets.length > 0) {
            steps.grid(PUT_ROWS);
        }
        describe(kind);
        steps.grid(STORE_ROWS);
        if (placement.guests.length > 0) {
            steps.block(AWAIT_RELAYED).grid(FORWARD);
        }
        steps.block(FINISH).block(AWAIT_FINISHED);
    }

    private void describe(Call kind) {
        if (kind == Call.DISPATCH) {
            steps.grid(DESCRIBE);
        }
    }
}
