"""Run a grid from Python, then score a history with one of its models."""

from nsbench.benchmark import load_model, run

runs = run(samplers=["rns", "dns+"], seeds=[0, 1], epochs=5, keep_weights=True, quiet=True)
print(runs.groupby(["dataset", "sampler"])["ndcg@10"].mean())

model = load_model(runs["key"][0])
print(model.score([["3", "17", "42"]]).iloc[0].nlargest(5))
