"""`flowscope serve`: the viewer, and the data of a log directory, over HTTP."""
