"""The place of the dataflow runtime. It has no public names in this release."""
