/** Where rows, counts and ranks are, for the CPU and the GPU alike. */
@NullMarked
package dev.gda.ep.layout;

import org.jspecify.annotations.NullMarked;
