"""Where pixels and shapes lie on the ground."""
