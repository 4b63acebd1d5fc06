/**
 * The binding to libibverbs: ports, GIDs, registration and connecting. A provider that writes rings extends
 * {@link dev.gda.rdmacore.VendorSource}, and any other starts from {@link dev.gda.rdmacore.RdmaPorts}. Both admit only
 * providers, as {@link dev.gda.ring.Unchecked#requireProvider} describes.
 */
@NullMarked
package dev.gda.rdmacore;

import org.jspecify.annotations.NullMarked;
