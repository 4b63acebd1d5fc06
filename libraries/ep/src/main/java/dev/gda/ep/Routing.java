package dev.gda.ep;

import dev.gda.ep.host.HostRouting;

/**
 * Room for one dispatch's routing, which outlives its handle: one for each layer serves every backward pass. See {@link
 * ExpertParallel#keep}. It takes 8 bytes of the Java heap for each of {@code maxTokens x topK} choices.
 * One thread at a time.
 */
public final class Routing {
    final HostRouting kept;

    Routing(HostRouting kept) {
        this.kept = kept;
    }
}
