package dev.gda.ep.round;

import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;

/** The checks of a caller's arguments that are the same for host and GPU memory. */
public final class InputChecks {
    private InputChecks() {}

    public static void checkTokenCount(EpConfig config, int count) {
        if (count < 0 || count > config.maxTokens()) {
            throw new IllegalArgumentException("Cannot dispatch " + count + " tokens: the ranks agreed on 0 to "
                    + config.maxTokens() + ". Split the batch, or raise maxTokens on every rank.");
        }
    }

    public static void checkSize(String name, long size, long rows, long rowBytes) {
        if (size < rows * rowBytes) {
            throw new IllegalArgumentException("The memory for " + name + " has " + size + " bytes, but " + rows
                    + " rows of " + rowBytes + " bytes need " + rows * rowBytes);
        }
    }

    /** Returns whether the tokens are rows as they will arrive, and not of the token type. */
    public static boolean checkScales(EpConfig config, boolean given) {
        if (given && !config.fp8Dispatch() && !config.opaqueRows()) {
            throw new IllegalArgumentException(
                    "Scales go with FP8 rows or opaque ones. Leave them out, or set fp8Dispatch or opaqueRows.");
        }
        if (!given && config.opaqueRows() && config.scaleBytes() > 0) {
            throw new IllegalArgumentException(
                    "Each opaque row comes with " + config.scaleBytes() + " bytes of scales. Pass them too.");
        }
        return given || config.opaqueRows();
    }

    /** For a dispatch without weights, and a combine with them. */
    public static void checkCombineAppliesWeights(EpConfig config) {
        if (!config.rowsByExpert()) {
            throw new IllegalArgumentException("In THROUGHPUT mode the experts' side applies the weights, so give them"
                    + " to dispatch and not to combine. Or set packedByExpert.");
        }
    }

    public static void checkHalves(EpConfig config) {
        if (config.mode() != EpMode.LOW_LATENCY) {
            throw new IllegalStateException("A dispatch has halves only in LOW_LATENCY mode. Call dispatch instead.");
        }
    }

    /** Throws if a caller's memory overlaps buffers that the call writes, or that other ranks read meanwhile. */
    public static void checkApart(String name, long address, long bytes, long buffers, long bufferBytes) {
        if (bytes > 0 && address < buffers + bufferBytes && buffers < address + bytes) {
            throw new IllegalArgumentException(
                    "The memory for " + name + " overlaps the buffers that this call uses. Pass memory of your own.");
        }
    }

    public static String badId(EpConfig config, long token, long choice, long id) {
        return "Choice " + choice + " of token " + token + " is expert " + id + ". Ids go from 0 to "
                + (config.experts() - 1) + ", and -1 chooses none.";
    }
}
