package dev.gda.ring;

/**
 * The least that a queue pair must hold. A back end rounds up as its family demands.
 *
 * @param requests the most send requests outstanding; their completion ring needs more entries, unless it is collapsed
 * @param inlineBytes the most inline bytes in one request
 * @param sendEntries the send ring's least depth, with the family's reserve
 * @param receives the most receives posted; their ring and their completion ring both need more entries than this
 */
public record RingSizes(int requests, int inlineBytes, int sendEntries, int receives) {}
