"""From a graph, fetches and feeds to values: prune, plan, simplify, schedule and run."""
