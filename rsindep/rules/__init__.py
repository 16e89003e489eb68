"""Expert rules on a scene: where each holds, and the priors that follow."""
