"""What the ground around a pixel adds to a model, and how to hold ground out."""
