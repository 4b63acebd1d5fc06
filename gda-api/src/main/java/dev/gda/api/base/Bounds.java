package dev.gda.api.base;

interface Bounds {
    boolean isOverrun(long owner, int key, long address, long bytes);
}
