/** The groups of cases. Their fields are set before each case. */
@NullUnmarked
package dev.gda.tck.cases;

import org.jspecify.annotations.NullUnmarked;
