package dev.gda.ep.round;

/**
 * What is known of a routing that outlives its handle. The ids and weights are kept beside this: the same ids on all
 * ranks give the same rows again.
 */
public final class KeptRouting {
    private static final long EMPTY = -1;

    private final HandleTable maker;
    private long generation = EMPTY;
    private int tokens;

    public KeptRouting(HandleTable maker) {
        this.maker = maker;
    }

    public void fill(HandleTable handles, int tokens) {
        requireMadeBy(handles);
        this.generation = handles.generation();
        this.tokens = tokens;
    }

    /** Returns how many tokens it is for, or throws if it cannot be replayed. */
    public int tokens(HandleTable handles) {
        requireMadeBy(handles);
        if (generation == EMPTY) {
            throw new IllegalArgumentException("This routing is empty. Fill it with keep first.");
        }
        if (generation != handles.generation()) {
            throw new IllegalArgumentException("This routing is stale: it was kept before recover, and its rows would"
                    + " now come in other places. Repeat the forward pass.");
        }
        return tokens;
    }

    @SuppressWarnings("ReferenceEquality")
    private void requireMadeBy(HandleTable handles) {
        if (handles != maker) {
            throw new IllegalArgumentException("This routing is foreign. Pass one from this instance's newRouting.");
        }
    }
}
