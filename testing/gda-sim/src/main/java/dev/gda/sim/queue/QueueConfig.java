package dev.gda.sim.queue;

import dev.gda.ring.RingSizes;

/**
 * What the queues of one queue pair are made from.
 *
 * @param number the queue pair's number; its completion queues take the next two
 * @param sizes the least that the rings must hold
 * @param start how many entries every ring has passed already
 * @param largestMessage the most bytes in one WQE
 * @param collapsed whether the send completion queue is a single entry
 * @param firmware ionic's RDMA version
 */
public record QueueConfig(
        int number, RingSizes sizes, long start, long largestMessage, boolean collapsed, int firmware) {}
