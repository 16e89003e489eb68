"""Expert rules on a scene: where each holds, and the class priors that follow."""
