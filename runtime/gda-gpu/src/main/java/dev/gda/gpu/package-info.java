/** As much of CUDA and HIP as communication needs. Start from {@link dev.gda.gpu.Gpu}. */
@NullMarked
package dev.gda.gpu;

import org.jspecify.annotations.NullMarked;
