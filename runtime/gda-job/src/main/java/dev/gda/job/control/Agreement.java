package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;

/** A step that succeeds on all members of a group, or throws on all. */
public final class Agreement {
    private Agreement() {}

    /** Runs this member's step, trades outcomes through {@code allGather}, and returns every member's result. */
    public static List<WireReader> run(
            String call,
            Supplier<WireWriter> step,
            IntUnaryOperator jobRank,
            Function<byte[], List<byte[]>> allGather) {
        WireWriter out = new WireWriter();
        RuntimeException own = null;
        try {
            byte[] result = step.get().toBytes();
            out.putBoolean(true).putBytes(result);
        } catch (RuntimeException e) {
            own = e;
            out.putBoolean(false).putString(String.valueOf(e.getMessage()));
        }
        List<byte[]> outcomes = allGather.apply(out.toBytes());
        if (own != null) {
            throw own;
        }
        List<WireReader> results = new ArrayList<>();
        for (byte[] outcome : outcomes) {
            WireReader in = new WireReader(outcome, "control message");
            if (!in.getBoolean()) {
                throw new GdaException(
                        call + " failed on rank " + jobRank.applyAsInt(results.size()) + ": " + in.getString());
            }
            results.add(new WireReader(in.getBytes(), "control message"));
        }
        return results;
    }
}
