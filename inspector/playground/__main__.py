"""`python -m inspector.playground`: how the page starts the playground in a process of its own."""

import click

from inspector.playground.options import Mode, mode_option, port_option, refuse_port_with_stdio, stdio_option


@click.command()
@port_option
@stdio_option
@mode_option
@click.option("--exit-with-parent", is_flag=True, help="Stop when standard input closes.")
def main(port: int, stdio: bool, mode: Mode, exit_with_parent: bool) -> None:
    """Serve the playground on 127.0.0.1 and print its URL, or serve it over stdio."""
    refuse_port_with_stdio()
    from inspector.playground.serve import serve, serve_stdio  # Slow to import.

    if stdio:
        return serve_stdio(mode)
    try:
        serve(port, mode, exit_with_parent)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on port {port}: {error.strerror}") from error


if __name__ == "__main__":
    main()
