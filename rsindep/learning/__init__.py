"""From labelled samples to a model, and from a model to a map."""
