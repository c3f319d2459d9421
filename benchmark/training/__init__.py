"""One run: training, stopping, evaluation, checkpoints and diagnostics."""
