"""`python -m autograd_lite.viz` is the `autograd-lite` command."""

from .cli import main

if __name__ == "__main__":
    main()
