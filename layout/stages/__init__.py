"""The pipeline's stages, one to a module. Each is a function from one immutable value to the next."""
