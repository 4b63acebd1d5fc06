/** Waiting, locking and handing messages over between threads, without allocating. */
@NullMarked
package dev.gda.api.concurrent;

import org.jspecify.annotations.NullMarked;
