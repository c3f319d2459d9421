"""Many runs: workers on this machine or a cluster, progress and verification."""
