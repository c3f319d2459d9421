"""Fused CPU kernels for drawing and scoring items, each beside its plain torch version."""
