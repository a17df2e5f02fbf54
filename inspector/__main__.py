"""`python -m inspector` is the same as `mrtr`."""

from inspector.cli.start import run

if __name__ == "__main__":
    run()
