"""Questions about a graph that do not depend on how it is drawn."""
