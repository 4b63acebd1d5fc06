package dev.gda.job.check;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.Arrays;

/** Arrays with a time for each rank of the job. */
final class Times {
    private Times() {}

    static void join(long[] into, long[] other) {
        for (int rank = 0; rank < other.length; rank++) {
            into[rank] = Math.max(into[rank], other[rank]);
        }
    }

    static WireWriter write(WireWriter out, long[] times) {
        out.putInt(times.length);
        for (long time : times) {
            out.putLong(time);
        }
        return out;
    }

    static long[] read(WireReader in) {
        long[] times = new long[in.getCount()];
        Arrays.setAll(times, _ -> in.getLong());
        return times;
    }
}
