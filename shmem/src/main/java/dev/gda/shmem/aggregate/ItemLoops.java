package dev.gda.shmem.aggregate;

import dev.gda.job.control.ThreadRanks;
import dev.gda.shmem.reduce.ClassData;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The code that runs for each item. It is loaded again for each handler, as a hidden class whose data are the item's
 * layout. So the JIT inlines the packing and the handler however many aggregators a program has, and no item is allocated.
 */
final class ItemLoops extends AggregatorBase {
    private static final ItemCodec ITEM = ClassData.at(MethodHandles.lookup(), ItemCodec.class, 0);
    private static final ItemCodec REPLY = ClassData.at(MethodHandles.lookup(), ItemCodec.class, 1);
    private static final boolean REPLIES = ClassData.at(MethodHandles.lookup(), Boolean.class, 2);
    private static final boolean RELAYS = ClassData.at(MethodHandles.lookup(), Boolean.class, 3);

    private static final MethodHandle READ_ITEM = ITEM.reader();
    private static final MethodHandle WRITE_ITEM = ITEM.writer();
    private static final MethodHandle READ_REPLY = REPLY.reader();
    private static final MethodHandle WRITE_REPLY = REPLY.writer();

    // Where items are relayed, each starts with its owner and, if it gets a reply, its origin. A char holds any PE.
    private static final VarHandle PE = MethodHandles.byteArrayViewVarHandle(char[].class, ByteOrder.nativeOrder())
            .withInvokeExactBehavior();
    private static final int ORIGIN = Character.BYTES;
    private static final int REPLY_START = RELAYS ? Character.BYTES : 0;
    private static final int ITEM_START = REPLIES ? 2 * REPLY_START : REPLY_START;
    private static final int ITEM_BYTES = ITEM_START + ITEM.bytes();
    private static final int REPLY_BYTES = REPLY_START + REPLY.bytes();

    private final BufferedLink[] itemLinks;
    private final BufferedLink[] replyLinks;
    private final Function<Object, @Nullable Object> answer;
    private final Consumer<Object> receiver;

    /** {@code receiver} gets the replies if there are any, and otherwise the items. */
    ItemLoops(Parts parts, Function<Object, @Nullable Object> answer, Consumer<Object> receiver) {
        super(parts);
        Conveyor replies = parts.replies();
        this.itemLinks = parts.items().linkTo;
        this.replyLinks = replies != null ? replies.linkTo : new BufferedLink[0];
        this.answer = answer;
        this.receiver = receiver;
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public void push(int pe, Object item) {
        if (Thread.currentThread() != pusher || pe < 0 || pe >= itemLinks.length) {
            throw refuse(pe);
        }
        BufferedLink link = itemLinks[pe];
        if (link.filled > link.buffer.length - ITEM_BYTES) {
            makeRoom(link);
        }
        byte[] buffer = link.buffer;
        int at = link.filled;
        if (RELAYS) {
            PE.set(buffer, at, (char) pe);
            if (REPLIES) {
                PE.set(buffer, at + ORIGIN, (char) me);
            }
        }
        try {
            WRITE_ITEM.invokeExact(buffer, at + ITEM_START, item);
        } catch (Throwable e) {
            throw ThreadRanks.unchecked(e);
        }
        link.filled = at + ITEM_BYTES;
    }

    @Override
    int unpackItems(byte[] message, int start, int end, int sender) {
        try {
            for (int at = start; at < end; at += ITEM_BYTES) {
                int owner = RELAYS ? (char) PE.get(message, at) : me;
                if (owner != me) {
                    if (!relay(message, at, ITEM_BYTES, itemLinks[owner])) {
                        return at;
                    }
                } else if (!REPLIES) {
                    receiver.accept((Object) READ_ITEM.invokeExact(message, at + ITEM_START));
                } else {
                    int origin = RELAYS ? (char) PE.get(message, at + ORIGIN) : sender;
                    BufferedLink back = replyLinks[origin];
                    if (!hasRoom(back, REPLY_BYTES)) {
                        return at;
                    }
                    Object reply = answer.apply((Object) READ_ITEM.invokeExact(message, at + ITEM_START));
                    if (reply != null) {
                        int to = back.filled;
                        if (RELAYS) {
                            PE.set(back.buffer, to, (char) origin);
                        }
                        WRITE_REPLY.invokeExact(back.buffer, to + REPLY_START, reply);
                        back.filled = to + REPLY_BYTES;
                    }
                }
            }
            return end;
        } catch (Throwable e) {
            throw ThreadRanks.unchecked(e);
        }
    }

    @Override
    int unpackReplies(byte[] message, int start, int end, int sender) {
        try {
            for (int at = start; at < end; at += REPLY_BYTES) {
                int origin = RELAYS ? (char) PE.get(message, at) : me;
                if (origin == me) {
                    receiver.accept((Object) READ_REPLY.invokeExact(message, at + REPLY_START));
                } else if (!relay(message, at, REPLY_BYTES, replyLinks[origin])) {
                    return at;
                }
            }
            return end;
        } catch (Throwable e) {
            throw ThreadRanks.unchecked(e);
        }
    }

    private boolean relay(byte[] message, int at, int bytes, BufferedLink onward) {
        if (!hasRoom(onward, bytes)) {
            return false;
        }
        System.arraycopy(message, at, onward.buffer, onward.filled, bytes);
        onward.filled += bytes;
        return true;
    }

    private boolean hasRoom(BufferedLink link, int bytes) {
        return link.filled <= link.buffer.length - bytes || link.trySend(stamp, false);
    }
}
