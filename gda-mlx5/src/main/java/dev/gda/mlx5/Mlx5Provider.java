package dev.gda.mlx5;

import dev.gda.ring.RingProvider;

/** The {@code mlx5} provider, for NVIDIA ConnectX NICs. */
public final class Mlx5Provider extends RingProvider {
    public Mlx5Provider() {
        super(new Mlx5Format(), new Mlx5Source());
    }
}
