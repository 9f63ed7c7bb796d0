"""The analyses' results. Each shows itself as text, as tables in a notebook, as JSON and as a diagram."""
