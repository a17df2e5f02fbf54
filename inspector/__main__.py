"""`python -m inspector` is `mrtr`."""

from inspector.cli import main

if __name__ == "__main__":
    main(prog_name="mrtr")
