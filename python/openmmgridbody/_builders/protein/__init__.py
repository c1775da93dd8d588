"""The default energy model, which docs/protein-model.md describes."""
