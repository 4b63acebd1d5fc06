package dev.gda.job.check;

/** Words what a target finds. */
final class RaceReport {
    private RaceReport() {}

    /** {@code one} reached the target first, which is luck, so the text does not depend on it. */
    static String of(MemoryAccess one, MemoryAccess other, int target) {
        boolean swap = one.issued.follows(other.issued)
                || (!other.issued.follows(one.issued) && other.site.rank() < one.site.rank());
        MemoryAccess first = swap ? other : one;
        MemoryAccess second = swap ? one : other;
        return "Race on " + first.memory.bytes(Math.max(one.start, other.start), Math.min(one.end, other.end)) + " of "
                + first.memory.name + ", on rank " + target + ". Nothing orders these two operations:"
                + describe(first) + describe(second) + "\nMissing: " + cure(first, second) + "." + note(first, second);
    }

    static String ofStore(MemoryAccess write, long address, int target) {
        return "Race on " + write.memory.bytes(address, address + 1) + " of " + write.memory.name + ", on rank "
                + target + ". A plain store changed it while this operation was on its way:" + describe(write)
                + "\nMissing: " + write.memory.rules.barrier() + " between the store and the operation, on both ranks.";
    }

    static String ofFree(MemoryAccess write, int target) {
        return "Rank " + target + " freed the memory of " + write.memory.name + " while this operation was on its way:"
                + describe(write) + "\nMissing: close() of the window, before that of its arena.";
    }

    private static String describe(MemoryAccess access) {
        String verb = switch (access.kind) {
            case WRITE, SIGNAL_SET -> "writes ";
            case READ, WORD_READ -> "reads ";
            case ATOMIC -> "atomically updates ";
        };
        return access.site.describe(verb
                + access.memory.bytes(access.start, access.end)
                + (access.message.is(AccessMessage.LOCAL) ? " as its local buffer" : ""));
    }

    private static String cure(MemoryAccess first, MemoryAccess second) {
        LibraryRules rules = first.memory.rules;
        String completes = first.kind.writes() ? "quiet()" : rules.flush();
        if (first.channel.equals(second.channel)) {
            boolean fenceWillDo = rules.hasFence() && first.kind.writes() && second.message.is(AccessMessage.ORDERED);
            return (fenceWillDo ? "fence() or " : "") + completes + " between them";
        } else if (first.site.rank() == second.site.rank()) {
            return completes + " on the first one's context, between them";
        } else if (!second.issued.follows(first.issued) || first.message.is(AccessMessage.BLOCKING)) {
            return rules.barrier() + " between them on both ranks, or a signal from one rank that the other waits for";
        }
        return completes + " on the first one's context, before rank " + first.site.rank()
                + " lets the other go on. The ranks do synchronise, but in a way that does not complete it";
    }

    private static String note(MemoryAccess first, MemoryAccess second) {
        if (first.kind.isOnWord() && second.kind.isOnWord()) {
            return first.end - first.start != second.end - second.start
                    ? " Or use one width for this word: atomics of different widths do not exclude each other."
                    : " Or keep to one way of changing this word: a signal that sets it excludes no atomic and no add.";
        }
        boolean words = Math.max(first.end - first.start, second.end - second.start) <= Long.BYTES;
        return words && first.site.rank() != second.site.rank()
                ? " If they are meant to run at once, use atomics or signals for both."
                : "";
    }
}
