"""Build a graph with the vocabulary of TensorFlow 1. `flowscope.executor` names what is public."""
