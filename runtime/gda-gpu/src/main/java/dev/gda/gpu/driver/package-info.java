/** CUDA's and HIP's driver: its calls, and the contexts, streams, code and memory that ranks in a process share. */
@NullMarked
package dev.gda.gpu.driver;

import org.jspecify.annotations.NullMarked;
