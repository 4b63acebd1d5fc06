package dev.gda.sim;

/**
 * What simulated NICs have sent along one path, the library's own requests included. Immutable.
 *
 * @param label the {@code sim.label} setting of the rank that posted the requests
 * @param host that rank's {@code host} setting
 * @param nic the number of its NIC
 * @param peerHost the same for the target
 * @param peerNic the number of the target's NIC
 * @param requests writes, reads, atomics and sends
 * @param bytes their lengths together, whichever way the bytes went
 */
public record Traffic(String label, String host, int nic, String peerHost, int peerNic, long requests, long bytes) {}
