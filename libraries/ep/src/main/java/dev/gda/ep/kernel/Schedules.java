package dev.gda.ep.kernel;

import static dev.gda.ep.kernel.Step.ANNOUNCE;
import static dev.gda.ep.kernel.Step.AWAIT_ANNOUNCED;
import static dev.gda.ep.kernel.Step.AWAIT_FINISHED;
import static dev.gda.ep.kernel.Step.AWAIT_RELAYED;
import static dev.gda.ep.kernel.Step.BEGIN;
import static dev.gda.ep.kernel.Step.CHECK_ANNOUNCED;
import static dev.gda.ep.kernel.Step.COUNT;
import static dev.gda.ep.kernel.Step.DESCRIBE;
import static dev.gda.ep.kernel.Step.FETCH;
import static dev.gda.ep.kernel.Step.FINISH;
import static dev.gda.ep.kernel.Step.FLUSH;
import static dev.gda.ep.kernel.Step.FORWARD;
import static dev.gda.ep.kernel.Step.INDEX;
import static dev.gda.ep.kernel.Step.MARK;
import static dev.gda.ep.kernel.Step.PLACE;
import static dev.gda.ep.kernel.Step.PUT_ROWS;
import static dev.gda.ep.kernel.Step.RELAY;
import static dev.gda.ep.kernel.Step.RETURN_RESULTS;
import static dev.gda.ep.kernel.Step.SIGNAL_RELAYED;
import static dev.gda.ep.kernel.Step.STAGE;
import static dev.gda.ep.kernel.Step.STAGE_RESULTS;
import static dev.gda.ep.kernel.Step.STORE_ROWS;
import static dev.gda.ep.kernel.Step.SUM;

import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;

/** The kernel's steps for each half of each call: what {@code Dispatcher} and {@code Combiner} do on the CPU. */
final class Schedules {
    private final StepLauncher steps;
    private final WindowLayout layout;
    private final RankPlacement placement;

    Schedules(StepLauncher steps, WindowLayout layout, RankPlacement placement) {
        this.steps = steps;
        this.layout = layout;
        this.placement = placement;
    }

    void send(CallKind kind, GpuInput input) {
        steps.block(BEGIN);
        if (kind != CallKind.COMBINE && !layout.lowLatency && !placement.allMapped) {
            // As in Dispatcher.send, but for dispatches too: a graph can give two in a row the same slot.
            steps.block(FLUSH);
        }
        if (kind == CallKind.DISPATCH) {
            long choices = (long) input.count * layout.config.topK();
            steps.sized(MARK, choices).block(COUNT).sized(INDEX, choices);
        }
        if (input.staged) {
            steps.grid(kind == CallKind.COMBINE ? STAGE_RESULTS : STAGE);
        }
        if (kind == CallKind.COMBINE && !placement.allMapped) {
            steps.block(RETURN_RESULTS);
        }
        if (kind != CallKind.COMBINE && layout.lowLatency && placement.gateways.length > 0) {
            steps.sized(RELAY, (long) input.count * layout.ranks);
        }
        steps.block(ANNOUNCE);
    }

    void receive(CallKind kind, GpuInput input) {
        steps.block(AWAIT_ANNOUNCED).block(CHECK_ANNOUNCED);
        if (kind == CallKind.COMBINE) {
            steps.grid(SUM).block(FINISH).block(AWAIT_FINISHED);
            return;
        }
        if (kind == CallKind.DISPATCH) {
            steps.block(PLACE);
        }
        if (layout.lowLatency) {
            fetch(kind);
        } else {
            deliver(kind, input);
        }
    }

    private void fetch(CallKind kind) {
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

    private void deliver(CallKind kind, GpuInput input) {
        if (placement.gateways.length > 0) {
            steps.sized(RELAY, (long) input.count * layout.ranks).block(SIGNAL_RELAYED);
        }
        if (placement.putTargets.length > 0) {
            steps.grid(PUT_ROWS);
        }
        describe(kind);
        steps.grid(STORE_ROWS);
        if (placement.relayedSources.length > 0) {
            steps.block(AWAIT_RELAYED).grid(FORWARD);
        }
        steps.block(FINISH).block(AWAIT_FINISHED);
    }

    private void describe(CallKind kind) {
        if (kind == CallKind.DISPATCH) {
            steps.grid(DESCRIBE);
        }
    }
}
