package dev.gda.shmem.aggregate;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One PE's links for one kind of item, hop by hop. An item moves only to later hops, and the last takes all that comes,
 * so full buffers cannot wait for each other in a circle. A round ends hop by hop too: once all links of the earlier hops
 * have brought their last message, nothing more can enter this one, and it sends its own. Nothing here waits.
 */
final class Conveyor {
    // With its headers, this fits the 64 KiB that TCP sends at once.
    private static final int NETWORK_BUFFER = 63 << 10;

    // Leaves the cache to the program, where a message costs next to nothing.
    private static final int MAPPED_BUFFER = 16 << 10;

    private static final int SMALLEST_BUFFER = 4 << 10;
    private static final int BUFFERS_OF_A_HOP = 1 << 20;
    private static final int LINE = 128;

    /** Handles or passes on the items of a message. */
    @FunctionalInterface
    interface Unpacker {
        /** Returns where it stopped, which is before {@code end} if a buffer was full. */
        int unpack(byte[] message, int at, int end, int sender);
    }

    /** The link on which an item for each PE leaves. */
    final BufferedLink[] linkTo;

    private final Stage[] stages;

    /** Takes {@link #bytes} of the block, from {@code offset} on. */
    Conveyor(HopPlan plan, boolean mapped, Mailboxes mailboxes, long offset) {
        stages = new Stage[plan.hops.size()];
        List<@Nullable BufferedLink[]> byPlace = new ArrayList<>();
        long start = offset;
        for (HopPlan.Hop hop : plan.hops) {
            int bytes = bufferBytes(hop, mapped);
            @Nullable BufferedLink[] links = new BufferedLink[hop.peers().length];
            List<BufferedLink> present = new ArrayList<>();
            for (int place = 0; place < links.length; place++) {
                if (hop.peers()[place] != HopPlan.NOBODY) {
                    present.add(new BufferedLink(
                            mailboxes,
                            hop.peers()[place],
                            bytes,
                            end(hop, start, bytes, place),
                            end(hop, start, bytes, hop.placesAtPeers()[place])));
                    links[place] = present.getLast();
                }
            }
            stages[byPlace.size()] = new Stage(present.toArray(BufferedLink[]::new), bytes);
            byPlace.add(links);
            start += bytes(hop, mapped);
        }
        linkTo = IntStream.range(0, plan.linkTo.length)
                .mapToObj(pe -> byPlace.get(plan.hopTo[pe])[plan.linkTo[pe]])
                .toArray(BufferedLink[]::new);
    }

    /** Returns the symmetric memory that one needs. {@code mapped} says whether all PEs map each other. */
    static long bytes(HopPlan plan, boolean mapped) {
        return plan.hops.stream().mapToLong(hop -> bytes(hop, mapped)).sum();
    }

    /**
     * Unpacks what has come, and returns whether there was any.
     *
     * @param onlyUpTo whether to leave the messages whose stamp is past {@code stamp}
     */
    boolean receive(Unpacker unpacker, int stamp, boolean onlyUpTo) {
        boolean moved = false;
        for (Stage stage : stages) {
            moved |= stage.receive(unpacker, stamp, onlyUpTo);
        }
        return moved;
    }

    void setAside() {
        for (Stage stage : stages) {
            for (BufferedLink link : stage.links) {
                link.setAside();
            }
        }
    }

    /** For when no new item will enter here: sends the last messages that it can, and returns whether it sent any. */
    boolean sendLast(int stamp) {
        boolean moved = false;
        for (Stage stage : stages) {
            for (BufferedLink link : stage.links) {
                moved |= !link.sentLast && link.trySend(stamp, true);
            }
            if (stage.awaitedSender() != HopPlan.NOBODY) {
                break;
            }
        }
        return moved;
    }

    /** Returns a PE whose items have not all been unpacked here, or {@link HopPlan#NOBODY}. */
    int awaitedSender() {
        for (Stage stage : stages) {
            int pe = stage.awaitedSender();
            if (pe != HopPlan.NOBODY) {
                return pe;
            }
        }
        return HopPlan.NOBODY;
    }

    /** Returns a PE that has not been sent its last message, or {@link HopPlan#NOBODY}. */
    int awaitedReceiver() {
        for (Stage stage : stages) {
            for (BufferedLink link : stage.links) {
                if (!link.sentLast) {
                    return link.pe;
                }
            }
        }
        return HopPlan.NOBODY;
    }

    void beginRound() {
        for (Stage stage : stages) {
            for (BufferedLink link : stage.links) {
                link.beginRound();
            }
        }
    }

    boolean isUsed() {
        return List.of(linkTo).stream().anyMatch(BufferedLink::isUsed);
    }

    private static int bufferBytes(HopPlan.Hop hop, boolean mapped) {
        int share = BUFFERS_OF_A_HOP / hop.widest() & -LINE;
        return Math.clamp(share, SMALLEST_BUFFER, mapped ? MAPPED_BUFFER : NETWORK_BUFFER);
    }

    private static long bytes(HopPlan.Hop hop, boolean mapped) {
        return end(hop, 0, bufferBytes(hop, mapped), hop.widest()).slots();
    }

    /** A hop's memory holds the words of all its links, and then their slots. */
    private static BufferedLink.End end(HopPlan.Hop hop, long start, long bufferBytes, int place) {
        return new BufferedLink.End(
                start + place * BufferedLink.WORDS_BYTES,
                start + hop.widest() * BufferedLink.WORDS_BYTES + place * bufferBytes * BufferedLink.SLOTS);
    }

    /** The links of one hop, and the message from them that is being unpacked. */
    private static final class Stage {
        final BufferedLink[] links;
        private final byte[] message;
        private int at;
        private int end;
        private int sender;
        private int turn;

        Stage(BufferedLink[] links, int bufferBytes) {
            this.links = links;
            this.message = new byte[bufferBytes];
        }

        /** Gives each link one turn, so that no sender can keep the caller here or starve another. */
        boolean receive(Unpacker unpacker, int stamp, boolean onlyUpTo) {
            boolean moved = unpack(unpacker);
            for (int i = 0; i < links.length && at == end; i++) {
                turn = turn + 1 == links.length ? 0 : turn + 1;
                BufferedLink link = links[turn];
                for (int n = 0; n < BufferedLink.SLOTS && at == end && isDue(link, stamp, onlyUpTo); n++) {
                    end = link.take(message);
                    at = BufferedLink.HEADER_BYTES;
                    sender = link.pe;
                    unpack(unpacker);
                    moved = true;
                }
                if (onlyUpTo && link.hasMessage() && !isDue(link, stamp, true)) {
                    link.setAside(); // a member that this PE waits for may be waiting for the pusher
                }
            }
            return moved;
        }

        int awaitedSender() {
            for (BufferedLink link : links) {
                if (!link.gotLast) {
                    return link.pe;
                }
            }
            return at < end ? sender : HopPlan.NOBODY;
        }

        private static boolean isDue(BufferedLink link, int stamp, boolean onlyUpTo) {
            return link.hasMessage() && (!onlyUpTo || link.stamp() - stamp <= 0);
        }

        private boolean unpack(Unpacker unpacker) {
            int before = at;
            if (at < end) {
                at = unpacker.unpack(message, at, end, sender);
            }
            return at > before;
        }
    }
}
