"""From what a user asks for to a list of runs: grids, tuning, shards and forecasts."""
