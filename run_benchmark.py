"""The same program as `nsbench`; see the README for installing it."""

from nsbench.benchmark.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
