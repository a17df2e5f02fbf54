"""`python -m inspector.playground`: how the page starts the playground in a process of its own."""

import click

from inspector.playground.serve import serve


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="0 picks a free port.")
@click.option("--exit-with-parent", is_flag=True, help="Stop when standard input closes.")
def main(port: int, exit_with_parent: bool) -> None:
    """Serve the playground on 127.0.0.1 and print its URL."""
    try:
        serve(port, exit_with_parent)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on port {port}: {error.strerror}") from error


if __name__ == "__main__":
    main()
