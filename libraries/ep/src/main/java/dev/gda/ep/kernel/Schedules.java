package dev.gda.ep.kernel;

import static dev.gda.ep.kernel.KernelSource.TYPES;
import static dev.gda.ep.kernel.StepLauncher.task;

import dev.gda.ep.layout.Chunks;
import dev.gda.ep.layout.Links;
import dev.gda.ep.layout.PackedLink;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.RoundPlan;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * The kernel's steps for each half of each call: what {@code Dispatcher} and {@code Combiner} do on the CPU. Each chunk
 * has a launch, whose last block posts it and waits for the next.
 */
final class Schedules {
    private static final int AWAIT_NEIGHBOURS = forRole(Step.AWAIT_ANNOUNCED, "NEIGHBOUR");
    private static final int AWAIT_FIRST_HAND = forRole(Step.AWAIT_ANNOUNCED, "FIRST_HAND");
    private static final int AWAIT_SECOND_HAND = forRole(Step.AWAIT_ANNOUNCED, "SECOND_HAND");
    private static final int AWAIT_WRITERS = forRole(Step.AWAIT_FINISHED, "DIRECT");
    private static final int AWAIT_READERS = forRole(Step.AWAIT_FINISHED, "READER");

    private static final int TELL_NEIGHBOURS = forRole(Step.ANNOUNCE, "NEIGHBOUR");
    private static final int TELL_ALL = TELL_NEIGHBOURS | forRole(Step.ANNOUNCE, "GATEWAY");

    /** What the links of one tier need done. */
    private record Tier(boolean hasFeeds, boolean hasLinksDown, boolean copiesRows, boolean gathers, boolean sums) {}

    private final StepLauncher steps;
    private final RoundPlan plan;
    private final WindowLayout layout;
    private final Chunks chunks;
    private final Tier[] tiers = new Tier[Links.TIERS];
    private boolean announcing;

    Schedules(StepLauncher steps, RoundPlan plan) {
        this.steps = steps;
        this.plan = plan;
        layout = plan.layout;
        chunks = layout.chunks;
        Arrays.setAll(tiers, tier -> tierOf(plan.links, tier));
    }

    void send(CallKind kind, GpuInput input, boolean half) {
        steps.block(Step.BEGIN);
        if (kind.combines()) {
            sendResults(kind, input);
            return;
        }
        if (kind.routes()) {
            route(input.count);
        }
        announce(input.packedChunks > 0 && input.count > 0 && chunks.span() == chunks.count());
        if (input.staged) {
            steps.grid(input.quantised ? Step.QUANTIZE : Step.STAGE);
        }
        input.packedChunks = plan.chunksPackedFirst(half);
        if (input.packedChunks > 0) {
            steps.launch();
            spreadOwn(Step.PACK, 0, input.packedChunks, input.count);
        }
    }

    void receive(CallKind kind, GpuInput input) {
        // The first of these find out how many tokens there are, and the last notes it.
        steps.together(4).block(AWAIT_FIRST_HAND);
        if (plan.relays) {
            steps.block(Step.RELAY);
        }
        if (plan.links.relays.length > 0) {
            steps.block(AWAIT_SECOND_HAND);
        }
        if (kind.routes()) {
            steps.block(Step.PLACE);
        }
        if (kind.combines()) {
            for (int chunk = 0; chunk * chunks.tokens() < input.count; chunk++) {
                awaitReturns(0, chunk).grid(task(Step.SUM, 0, chunk, chunk + 1));
            }
        } else {
            deliver(kind, input);
        }
        if (plan.relaysByLinks) {
            steps.block(Step.FLUSH); // a source may then overwrite the manifest that this rank was passing on
        }
        steps.block(Step.FINISH).block(kind.combines() ? AWAIT_READERS : AWAIT_WRITERS);
    }

    /** If data follows at once, the gateways get the announcement with that, and the kernel saves a post. */
    private void announce(boolean dataFollows) {
        steps.block(dataFollows ? TELL_NEIGHBOURS : TELL_ALL);
        announcing = dataFollows;
    }

    private int posting(Step step, int tier, int firstChunk, int endChunk) {
        int whom = announcing && tier < 2 ? tier | Step.ANNOUNCING : tier;
        announcing &= whom == tier;
        return task(step, whom, firstChunk, endChunk);
    }

    private void route(int tokens) {
        long markWords = 2L * Math.ceilDiv(tokens, Integer.SIZE) * layout.manifest.groups;
        if (tokens * layout.config.topK() <= Step.CHOICES_PER_THREAD * steps.threads
                && markWords <= Step.SHARED_MARK_WORDS) {
            steps.block(Step.ROUTE);
        } else {
            steps.block(Step.CLEAR).grid(Step.MARK).block(Step.COUNT).grid(Step.INDEX);
        }
    }

    private void deliver(CallKind kind, GpuInput input) {
        if (layout.config.packedByExpert() && layout.config.expertAlignment() > 1) {
            steps.grid(Step.ZERO_GAPS);
        }
        int stored = tiers[0].hasLinksDown ? input.packedChunks : chunks.count();
        spreadOwn(Step.SPREAD, stored, chunks.count(), input.count);
        if (stored > 0) {
            steps.grid(task(Step.STORE, 0, 0, stored));
        }
        for (int tier = 1; tier < Links.TIERS; tier++) {
            if (tiers[tier].copiesRows) {
                forward(tier);
            } else if (tiers[tier].hasFeeds) {
                if (kind.routes()) {
                    steps.grid(task(Step.LABEL, tier, 0, chunks.count()));
                }
                steps.block(task(Step.AWAIT_ROWS, tier, 0, chunks.count()));
            }
        }
    }

    private void spreadOwn(Step step, int firstChunk, int endChunk, int tokens) {
        for (int chunk = firstChunk; chunk < endChunk && chunk * chunks.tokens() < tokens; chunk += chunks.span()) {
            int end = chunks.endOfSpan(chunk);
            steps.grid(task(step, 0, chunk, end)).block(posting(Step.POST_ROWS, 0, chunk, end));
        }
    }

    private void forward(int tier) {
        for (int chunk = 0; chunk < chunks.count(); chunk += chunks.span()) {
            int end = chunks.endOfSpan(chunk);
            steps.block(task(Step.AWAIT_ROWS, tier, chunk, end)).grid(task(Step.SPREAD, tier, chunk, end));
            if (tiers[tier].hasLinksDown) {
                steps.block(task(Step.POST_ROWS, tier, chunk, end));
            }
        }
    }

    private void sendResults(CallKind kind, GpuInput input) {
        if (input.staged) {
            steps.grid(Step.STAGE_RESULTS);
        }
        announce(plan.relays && !plan.awaitsSources(kind));
        returnResults(2);
        if (plan.awaitsSources(kind)) {
            steps.block(AWAIT_FIRST_HAND);
        } else if (plan.relays) {
            steps.block(AWAIT_NEIGHBOURS);
        }
        returnResults(1);
    }

    private void returnResults(int tier) {
        Tier needs = tiers[tier];
        if (needs.hasFeeds && !needs.gathers && !needs.sums) {
            steps.block(task(Step.POST_RETURNS, tier, 0, chunks.count()));
            return;
        }
        for (int chunk = 0; chunk < chunks.count() && needs.hasFeeds; chunk++) {
            awaitReturns(tier, chunk);
            if (needs.gathers) {
                steps.grid(task(Step.GATHER, tier, chunk, chunk + 1));
            }
            if (needs.sums) {
                steps.grid(task(Step.SUM, tier, chunk, chunk + 1));
            }
            steps.block(posting(Step.POST_RETURNS, tier, chunk, chunk + 1));
        }
    }

    private StepLauncher awaitReturns(int tier, int chunk) {
        return tiers[tier].hasLinksDown ? steps.block(task(Step.AWAIT_RETURNS, tier, chunk, chunk + 1)) : steps;
    }

    private static Tier tierOf(Links links, int tier) {
        List<PackedLink> up =
                Stream.of(links.up).filter(link -> links.tierOf(link) == tier).toList();
        return new Tier(
                !up.isEmpty(),
                Stream.of(links.down).anyMatch(link -> links.tierOf(link) == tier),
                up.stream().anyMatch(link -> !link.rowsInPlace),
                up.stream().anyMatch(link -> !link.returnsByRow),
                up.stream().anyMatch(link -> link.summed && !link.returnsInPlace));
    }

    private static int forRole(Step step, String role) {
        return task(step, TYPES.constant(role), 0, 0);
    }
}
