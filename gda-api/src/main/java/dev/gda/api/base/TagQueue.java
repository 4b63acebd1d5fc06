package dev.gda.api.base;

/** The tags that {@code poll} has yet to hand over, oldest first, each with the mark at which its post is complete. */
final class TagQueue {
    private final long[] marks;
    private final long[] tags;
    private long head;
    private long tail;

    /** The capacity is a power of two. */
    TagQueue(int capacity) {
        marks = new long[capacity];
        tags = new long[capacity];
    }

    int size() {
        return (int) (tail - head);
    }

    void add(long mark, long tag) {
        int slot = (int) tail++ & (tags.length - 1);
        marks[slot] = mark;
        tags[slot] = tag;
    }

    long firstMark() {
        return marks[(int) head & (tags.length - 1)];
    }

    long removeFirst() {
        return tags[(int) head++ & (tags.length - 1)];
    }
}
