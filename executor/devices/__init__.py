"""Where steps run: on the host, on a GPU, or on the workers of a Dask cluster."""
