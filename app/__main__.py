"""`python -m flowscope`."""

from .cli import main

main()
