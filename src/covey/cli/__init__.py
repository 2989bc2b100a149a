"""The `covey` command. Heavy libraries load inside each command, so that help comes at once."""

import atexit
import gc
import warnings
from typing import Annotated

import typer

import covey
from covey.cli import choose_k, cluster, compare, demo, images, predict, rename, segment
from covey.cli.terminal import counted, failure, flush_output, warn

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    cluster.cluster,
    predict.predict,
    rename.rename,
    compare.compare,
    choose_k.choose_k,
    segment.segment,
    images.images,
    demo.demo,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version, SIMD level and thread count.")
    ] = False,
) -> None:
    """Find the groups in tables, photos and sets of images."""
    if version:
        level, threads = covey.runtime()
        print(f"covey {covey.__version__} ({level}, {counted(threads, 'thread')})")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A failure is one line on standard error, and a non-zero status."""
    # Collecting garbage among the libraries' objects takes tenths of a second, early and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", category=UserWarning, module=r"covey\.cli")
            warnings.showwarning = warn  # type: ignore[assignment]
            status = app(arguments, prog_name="covey", standalone_mode=False) or 0
        flush_output()
        return status
    except BrokenPipeError:  # whoever read the output, such as head, has had enough
        return 1
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except typer.TyperException as error:
        message, status = error.format_message(), 2
    except (OSError, MemoryError, ValueError) as error:
        message, status = failure(error), 1
    warn(message)
    return status
